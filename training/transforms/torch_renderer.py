"""Renders crops with tensor operations, for a GPU. `torch.compile` fuses them into few kernels."""

import torch
from torch import Tensor

from training.datasets.image_store import TEXTURE_SIZE
from training.transforms.deformation import split_columns
from training.transforms.occlusion import is_occluded
from training.transforms.parameters import (
    CropParameters,
    compute_face_grid,
    compute_sample_offsets,
    map_to_source,
)
from training.transforms.photometry import (
    NOISE_FIELD_STD,
    apply_tone_curve,
    compute_illumination,
    make_noise_field,
)

type Channels = list[Tensor]  # three (B, size, size) planes, which fuse better than one tensor


def _unpack_colors(packed: Tensor) -> Channels:
    return [((packed >> shift) & 255).float() for shift in (0, 8, 16)]


def _sample_source(
    pixels: Tensor, layouts: Tensor, x: Tensor, y: Tensor, sample_offsets: Tensor
) -> Channels:
    """Average bilinear samples at (x, y) plus each of the (B, S, 2) offsets, replicating edges."""
    image_offset, width, height = split_columns(layouts, x)
    channels = [torch.zeros_like(x)] * 3
    for offsets in sample_offsets.unbind(1):
        offset_x, offset_y = split_columns(offsets, x)
        sample_x = torch.minimum((x + offset_x).clamp(min=0), width - 1.001)
        sample_y = torch.minimum((y + offset_y).clamp(min=0), height - 1.001)
        column = sample_x.floor()
        row = sample_y.floor()
        right = sample_x - column
        below = sample_y - row
        index = image_offset + row.long() * width + column.long()
        for neighbor, weight in (
            (index, (1 - right) * (1 - below)),
            (index + 1, right * (1 - below)),
            (index + width, (1 - right) * below),
            (index + width + 1, right * below),
        ):
            pairs = zip(channels, _unpack_colors(pixels[neighbor]), strict=True)
            channels = [total + weight * value for total, value in pairs]
    return [channel / sample_offsets.shape[1] for channel in channels]


def _render_crops(
    pixels: Tensor,
    textures: Tensor,
    noise_field: Tensor,
    parameters: CropParameters,
    sample_offsets: Tensor,
    crop_size: int,
) -> Tensor:
    face_from_crop, _, source, occlusion, photometry = parameters
    x, y = compute_face_grid(face_from_crop, crop_size)
    source_x, source_y = map_to_source(x, y, source.waves, source.source_from_face)
    channels = _sample_source(pixels, source.layouts, source_x, source_y, sample_offsets)

    left, top, right, bottom = split_columns(source.bounds, x)
    is_outside = (source_x < left) | (source_x > right) | (source_y < top) | (source_y > bottom)
    is_covered = is_occluded(x, y, occlusion.shapes)
    columns, rows = (
        (values * occlusion.texture_scales[:, None, None] + TEXTURE_SIZE / 2).round().long()
        % TEXTURE_SIZE
        for values in (x, y)
    )
    texture = _unpack_colors(textures[occlusion.texture_indices[:, None, None], rows, columns])
    opacity, *flat_color = split_columns(occlusion.fills, x)
    channels = [
        torch.where(
            is_covered, fill + opacity * (flat - fill), torch.where(is_outside, fill, value)
        )
        for value, fill, flat in zip(channels, texture, flat_color, strict=True)
    ]

    gains = compute_illumination(x, y, photometry.gradients, photometry.shadows)
    gammas = photometry.gammas[:, None, None]
    hazes = photometry.hazes[:, None, None]
    noise_gains = photometry.noise_stds[:, None, None] / NOISE_FIELD_STD
    first_column, first_row = split_columns(photometry.noise_offsets, x)
    axis = torch.arange(crop_size, device=x.device)
    is_black = is_outside & occlusion.has_black_border[:, None, None]
    outputs = []
    for index, matrix_row in enumerate(photometry.color_matrices.unbind(1)):
        red, green, blue = split_columns(matrix_row, x)
        value = gains * (red * channels[0] + green * channels[1] + blue * channels[2])
        noise = noise_field[first_row + axis[:, None], first_column + axis, index]
        value = apply_tone_curve(value, gammas, hazes) + noise_gains * noise
        outputs.append(torch.where(is_black, 0, value))
    return (torch.stack(outputs, -1) + 0.5).clamp(0, 255).to(torch.uint8)


class TorchRenderer:
    def __init__(
        self, pixels: Tensor, textures: Tensor, crop_size: int, max_halvings: int, *, compiled: bool
    ) -> None:
        """`pixels` and `textures` are those of an `ImageStore`, on the rendering device."""
        self._buffers = pixels, textures, make_noise_field(crop_size).to(pixels.device)
        self._crop_size = crop_size
        self._max_halvings = max_halvings
        self._render = torch.compile(_render_crops, dynamic=False) if compiled else _render_crops

    def __call__(self, parameters: CropParameters) -> Tensor:
        sample_offsets = compute_sample_offsets(parameters, self._max_halvings)
        return self._render(*self._buffers, parameters, sample_offsets, self._crop_size)
