"""Gives tightly cropped faces surroundings, by blending them into backgrounds.

The seam is soft and irregular, and regions without a face get the same seam, so that it tells a
network neither where a face's points are nor whether there is a face.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    compute_bounding_box,
    compute_box_size,
)
from training.datasets.patches import Patch, crop_patch

_MASK_COUNT = 256
_MASK_SIZE = 48
_CONTEXT_RANGE = 0.08, 0.2  # face sizes of real context that are kept, as in FairFace's crops
_PADDING_RANGE = 0.1, 0.3  # of the crop's side; replicated pixels on each side hold the seam
SCENE_FACE_COUNT = 7  # the other cells of a scene hold decoys
_SCENE_GRID_SIDE = 3
_SCENE_CELL_SIDE = 112  # pixels
_SCENE_FILL_RANGE = 0.62, 1.15  # a padded crop's side, relative to a cell's


@cache
def _make_mask(index: int) -> FloatArray:
    """Return opacities that are 1 in the middle and fall to 0 along a noisy superellipse."""
    rng = np.random.default_rng(index)
    exponent = rng.uniform(2.3, 6)
    powers = np.abs(np.linspace(-1, 1, _MASK_SIZE)) ** exponent
    radii = (powers + powers[:, None]) ** (1 / exponent)
    noise = cv2.resize(rng.random((7, 7)), radii.shape)
    return ((1 - radii - 0.1 * noise) / rng.uniform(0.03, 0.2)).clip(0, 1).astype(np.float32)


def _crop_randomly(textures: Sequence[ImageArray], rng: np.random.Generator) -> ImageArray:
    texture = textures[int(rng.integers(len(textures)))]
    side_length = max(int(min(texture.shape[:2]) * rng.uniform(0.4, 1)), 1)
    top, left = rng.integers(np.subtract(texture.shape[:2], side_length - 1))
    return texture[top : top + side_length, left : left + side_length]


def _blend(foreground: ImageArray, background: ImageArray, rng: np.random.Generator) -> ImageArray:
    opacities = cv2.resize(_make_mask(int(rng.integers(_MASK_COUNT))), foreground.shape[1::-1])
    return np.asarray(cv2.blendLinear(foreground, background, opacities, 1 - opacities))


def _pad_randomly(image: ImageArray, rng: np.random.Generator) -> tuple[ImageArray, FloatArray]:
    """Return the padded image, and the (2,) position of `image` in it."""
    widths = (rng.uniform(*_PADDING_RANGE, 4) * max(image.shape[:2])).astype(int)
    top, bottom, left, right = widths.tolist()
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REPLICATE)
    return np.asarray(padded), np.array((left, top), np.float32)


def composite_patch(
    patch: Patch, textures: Sequence[ImageArray], rng: np.random.Generator
) -> Patch:
    """Return the face, or the negative, with a part of one of `textures` around it."""
    image, face = crop_patch(*patch, rng.uniform(*_CONTEXT_RANGE), np.inf)
    padded, offset = _pad_randomly(image, rng)
    texture = _crop_randomly(textures, rng)
    background = np.asarray(cv2.resize(texture, padded.shape[1::-1]), np.uint8)
    irises = None if face.irises is None else face.irises + offset
    moved = replace(face, points=face.points + offset, irises=irises)
    return Patch(_blend(padded, background, rng), moved)


def composite_scene(
    patches: Sequence[Patch], textures: Sequence[ImageArray], rng: np.random.Generator
) -> tuple[ImageArray, FloatArray]:
    """Scatter up to `SCENE_FACE_COUNT` faces and some decoys over one of `textures`.

    Returns:
        The scene, and the (N, 3) center and size of each face in its pixels.
    """
    side_length = _SCENE_GRID_SIDE * _SCENE_CELL_SIDE
    texture = textures[int(rng.integers(len(textures)))]
    scene = np.asarray(cv2.resize(texture, (side_length, side_length)), np.uint8)
    boxes = []
    for index, cell_index in enumerate(rng.permutation(_SCENE_GRID_SIDE**2)):
        is_face = index < len(patches)
        crop = patches[index].image if is_face else _crop_randomly(textures, rng)
        padded, offset = _pad_randomly(crop, rng)
        scale = _SCENE_CELL_SIDE * rng.uniform(*_SCENE_FILL_RANGE) / max(padded.shape[:2])
        resized = np.asarray(cv2.resize(padded, None, None, scale, scale, cv2.INTER_AREA), np.uint8)
        extents = np.array(resized.shape[1::-1])
        cell = np.array(divmod(cell_index, _SCENE_GRID_SIDE))
        corner = cell * _SCENE_CELL_SIDE + rng.random(2) * (_SCENE_CELL_SIDE - extents)
        left, top = corner.clip(0, side_length - extents).astype(int)
        region = scene[top : top + extents[1], left : left + extents[0]]
        region[:] = _blend(resized, region, rng)
        if is_face:
            box = compute_bounding_box(patches[index].face.points)
            x, y = ((box[:2] + box[2:]) / 2 + offset + 0.5) * scale - 0.5
            boxes.append((left + x, top + y, scale * compute_box_size(box)))
    return scene, np.array(boxes, np.float32).reshape(-1, 3)
