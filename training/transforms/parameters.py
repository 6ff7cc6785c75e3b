"""The complete description of a batch of crops, and the arithmetic that both renderers share."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from facealign_sdk.geometry import MAX_BILINEAR_DOWNSCALE
from training.transforms.deformation import displace, split_columns
from training.transforms.occlusion import Occlusion
from training.transforms.photometry import Photometry


class Source(NamedTuple):
    """Which stored pixels a crop reads."""

    layouts: Tensor
    """(B, 3) int64: the image's offset in `ImageStore.pixels`, its width and its height."""
    source_from_face: Tensor
    """(B, 4): x and y scale, x and y shift. A negative x scale flips the image."""
    bounds: Tensor
    """(B, 4) `x1 y1 x2 y2` in source pixels; the border fill lies outside."""
    waves: Tensor
    """(B, WAVE_COUNT, 5) elastic deformation."""
    blurs: Tensor
    """(B, 2, 2) two vectors in source pixels; a pixel is the mean of four samples at their signed
    sums."""


class CropParameters(NamedTuple):
    face_from_crop: Tensor
    """(B, 2, 3), for offsets from the crop's center."""
    halving_counts: Tensor
    """(B,) int64: as in `warp_crop`, a pixel is the mean of 4 ** halving_count samples."""
    source: Source
    occlusion: Occlusion
    photometry: Photometry


class Renderer(Protocol):
    def __call__(self, parameters: CropParameters) -> Tensor:
        """Return (B, size, size, 3) uint8 crops, on the device of `parameters`."""


def count_halvings(downscales: Tensor, max_halvings: int) -> Tensor:
    """Return how often `warp_crop` halves crops with (B,) source pixels per crop pixel."""
    return (downscales / MAX_BILINEAR_DOWNSCALE).log2().ceil().clamp(0, max_halvings).long()


def compute_face_grid(face_from_crop: Tensor, crop_size: int) -> tuple[Tensor, Tensor]:
    """Return the (B, size, size) x and y of each crop pixel, in the face frame."""
    axis = torch.arange(crop_size, device=face_from_crop.device) - (crop_size - 1) / 2
    x, y = (
        row[:, 0, None, None] * axis + (row[:, 1, None] * axis + row[:, 2, None])[..., None]
        for row in face_from_crop.unbind(1)
    )
    return x, y


def map_to_source(
    x: Tensor, y: Tensor, waves: Tensor, source_from_face: Tensor
) -> tuple[Tensor, Tensor]:
    """Map (B, ...) coordinates from the face frame to source pixels."""
    rigid_x, rigid_y = displace(x, y, waves)
    scale_x, scale_y, shift_x, shift_y = split_columns(source_from_face, x)
    return rigid_x * scale_x + shift_x, rigid_y * scale_y + shift_y


def compute_sample_offsets(parameters: CropParameters, max_halvings: int) -> Tensor:
    """Return the (B, S, 2) offsets in source pixels of the S samples that a crop pixel averages."""
    side_count = 2 ** max(max_halvings, 1)
    indices = torch.arange(side_count, device=parameters.halving_counts.device)
    cell_counts = parameters.halving_counts[:, None].float().exp2()
    fractions = ((indices * cell_counts / side_count).floor() + 0.5) / cell_counts - 0.5
    signs = 2 * (indices % 2) - 1
    source = parameters.source
    pixel_axes = parameters.face_from_crop[..., :2] * source.source_from_face[:, :2, None]
    along_x, along_y = (
        fractions[..., None] * pixel_axes[:, None, :, axis]
        + signs[:, None] * source.blurs[:, None, axis]
        for axis in range(2)
    )
    return (along_x[:, None] + along_y[:, :, None]).flatten(1, 2)
