"""Packs all training images into one buffer, which a GPU can sample with plain indexing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from facealign_sdk.geometry import ImageArray
from training.datasets.loading import map_in_threads

TEXTURE_SIZE = 192
MAX_TEXTURE_COUNT = 1024


@dataclass(frozen=True)
class ImageStore:
    """M images at L resolutions, the full one first. A pixel is four bytes in one int32."""

    pixels: Tensor
    """(P,) all images, row by row."""
    layouts: Tensor
    """(M, L, 3) int64: offset in `pixels`, width and height."""
    scales: Tensor
    """(M, L, 2) width and height, relative to the full resolution."""
    textures: Tensor
    """(T, TEXTURE_SIZE, TEXTURE_SIZE) pixels for occluders and borders."""

    @property
    def byte_count(self) -> int:
        return sum(tensor.nbytes for tensor in vars(self).values())

    def to(self, device: torch.device) -> "ImageStore":
        return ImageStore(*(tensor.to(device) for tensor in vars(self).values()))


def unpack_image(packed: NDArray[Any]) -> ImageArray:
    """View (..., H, W) int32 pixels as (..., H, W, 4) bytes."""
    return packed[..., None].view(np.uint8)


def _pack_image(image: ImageArray, output: NDArray[np.int32]) -> None:
    """Resize (H, W, 3) `image` into the two-dimensional `output`."""
    resized = cv2.resize(image, output.shape[::-1], interpolation=cv2.INTER_AREA)
    cv2.cvtColor(resized, cv2.COLOR_RGB2RGBA, unpack_image(output))


def build_image_store(
    images: list[ImageArray],
    face_sizes: Sequence[float],
    size_ranges: Sequence[Sequence[float]],
    textures: Sequence[ImageArray],
) -> ImageStore:
    """Pack `images`, and remove each from that list to free its memory.

    Args:
        images: M (H, W, 3) images.
        face_sizes: For each image, the size of its face in pixels.
        size_ranges: For each downscaled copy, the minimum and maximum of its face size.
        textures: (H, W, 3) images of any size. With none, the one texture is black.
    """
    minimums, maximums = np.reshape(size_ranges, (-1, 2)).T
    copy_sizes = np.random.default_rng(0).uniform(minimums, maximums, (len(images), len(minimums)))
    scales = np.c_[np.ones(len(images)), copy_sizes / np.array(face_sizes)[:, None]].clip(max=1)
    full_sizes = np.array([image.shape[1::-1] for image in images])[:, None]
    sizes = np.rint(full_sizes * scales[..., None]).astype(np.int64).clip(min=2)
    areas = sizes.prod(2)
    layouts = np.dstack((areas.cumsum().reshape(areas.shape) - areas, sizes))
    pixels = np.empty(areas.sum(), np.int32)
    pending = dict(enumerate(images))
    images.clear()

    def pack_levels(index: int) -> None:
        image = pending.pop(index)
        for offset, width, height in layouts[index]:
            _pack_image(image, pixels[offset : offset + width * height].reshape(height, width))

    list(map_in_threads(pack_levels, range(len(layouts)), "packing"))
    packed_textures = np.zeros((max(len(textures), 1), TEXTURE_SIZE, TEXTURE_SIZE), np.int32)
    for texture, output in zip(textures, packed_textures, strict=False):
        _pack_image(texture, output)
    arrays = pixels, layouts, (sizes / full_sizes).astype(np.float32), packed_textures
    return ImageStore(*map(torch.from_numpy, arrays))
