"""Occluders, face masks, and what fills a crop outside its source image."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from facealign_sdk.markup import IBUG68
from training.config import AugmentationConfig
from training.transforms.deformation import split_columns
from training.transforms.rng import Rng

_ABSENT_OFFSET = 999  # face sizes; moves an occluder out of every crop
_ELLIPSE_PROBABILITY = 0.6
_BLACK_MASK_PROBABILITY = 0.2
_CHEEKS = IBUG68.regions["jaw"][3], IBUG68.regions["jaw"][-4]
_LOWER_LIP = IBUG68.regions["outer_lips"][9]


class Occlusion(NamedTuple):
    shapes: Tensor
    """(B, 7) in the face frame: center x and y, cosine and sine of the angle, half width, half
    height, and roundness from 0 (a rectangle) to 1 (an ellipse)."""
    fills: Tensor
    """(B, 4): the opacity of a flat color over the texture, and that color's three channels."""
    texture_indices: Tensor
    """(B,)"""
    texture_scales: Tensor
    """(B,) texture pixels per face size."""
    has_black_border: Tensor
    """(B,) bool: whether black, instead of the texture, lies outside the image."""


def is_occluded(x: Tensor, y: Tensor, shapes: Tensor) -> Tensor:
    """Test (B, ...) coordinates in the face frame against the (B, 7) `Occlusion.shapes`."""
    center_x, center_y, cosine, sine, half_width, half_height, roundness = split_columns(shapes, x)
    offset_x = x - center_x
    offset_y = y - center_y
    u = ((offset_x * cosine + offset_y * sine) / half_width).square()
    v = ((offset_y * cosine - offset_x * sine) / half_height).square()
    return torch.maximum(u, v) + roundness * torch.minimum(u, v) < 1


def has_occluder(shapes: Tensor) -> Tensor:
    """Return (B,) bools for the (B, 7) `Occlusion.shapes`."""
    return shapes[:, 0] < _ABSENT_OFFSET / 2


def locate_masks(face_points: Tensor) -> Tensor:
    """Return (B, 4) centers and unit x axes of masks, from (B, N, 2) iBUG points."""
    right_cheek, left_cheek = _CHEEKS
    right_corner, left_corner = IBUG68.outer_eye_corners
    cheek_sums = face_points[:, right_cheek] + face_points[:, left_cheek]
    centers = (cheek_sums + 2 * face_points[:, _LOWER_LIP]) / 4
    axes = face_points[:, left_corner] - face_points[:, right_corner]
    return torch.cat((centers, torch.nn.functional.normalize(axes, dim=1)), 1)


def sample_occlusion(
    rng: Rng,
    config: AugmentationConfig,
    probability: float,
    texture_scales: Tensor,
    texture_count: int,
    masks: tuple[Tensor, Tensor] | None,
) -> Occlusion:
    """Sample a textured patch with `probability`, or a mask over the nose tip, mouth and chin.

    Args:
        texture_scales: (B,) texture pixels per face size.
        masks: (B, 4) poses as from `locate_masks`, and (B,) flags of the crops that can have a
            mask; None if the markup does not locate one.
    """
    count = len(texture_scales)
    is_absent = 1 - rng.sample_flags(count, probability * config.strength)[:, None]
    angles = rng.sample_uniform(count, 1, high=math.pi)
    min_side, max_side = config.occluder_sizes
    columns = (
        rng.sample_uniform(count, 2, low=-0.55, high=0.55) + _ABSENT_OFFSET * is_absent,
        angles.cos(),
        angles.sin(),
        rng.sample_uniform(count, 2, low=min_side / 2, high=max_side / 2),
        rng.sample_flags(count, _ELLIPSE_PROBABILITY)[:, None],
    )
    shapes = torch.cat(columns, 1)
    opacities = rng.sample_uniform(count, 1) ** 3
    colors = rng.sample_uniform(count, 1, high=290) + rng.sample_normal(count, 3, std=20)
    if masks is not None and config.masks:
        poses, is_eligible = masks
        is_mask = (is_eligible * rng.sample_flags(count, config.masks * config.strength))[:, None]
        mask_columns = (
            poses,
            rng.sample_uniform(count, 1, low=0.42, high=0.52),
            rng.sample_uniform(count, 1, low=0.3, high=0.44),
            rng.sample_uniform(count, 1, low=0.2),
        )
        shapes = torch.where(is_mask > 0, torch.cat(mask_columns, 1), shapes)
        mask_opacities = rng.sample_uniform(count, 1, low=0.75, high=1.15).clamp(max=1)
        opacities = torch.maximum(opacities, is_mask * mask_opacities)
        colors = colors * (1 - is_mask * rng.sample_flags(count, _BLACK_MASK_PROBABILITY)[:, None])
    return Occlusion(
        shapes,
        torch.cat((opacities, colors.clamp(0, 255)), 1),
        rng.sample_integers(count, limit=texture_count),
        texture_scales,
        rng.sample_uniform(count) >= config.textured_border * config.strength,
    )
