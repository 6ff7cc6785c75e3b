"""Pastes a small head in front of a larger face, so that a detector finds both.

Tiles form pairs: the anchor of tile 2i + 1 is pasted on tile 2i.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from training.config import TileConfig
from training.transforms.parameters import compute_face_grid
from training.transforms.rng import Rng

MAX_UPSCALE = 1.3
_MIN_BACK_SIZE = 24  # tile pixels


class AnchorLayout(NamedTuple):
    sizes: Tensor
    """(B,) in tile pixels."""
    positions: Tensor
    """(B,) complex offsets from the tile's center."""
    is_front: Tensor
    """(B,) bool: whether the anchor is pasted on the tile before."""


def arrange_pairs(
    rng: Rng, config: TileConfig, layout: AnchorLayout, source_sizes: Tensor, is_background: Tensor
) -> AnchorLayout:
    """Shrink and move some odd tiles' anchors to overlap the anchor of the tile before."""
    count = len(source_sizes)
    back_sizes = layout.sizes.roll(1)
    sizes = back_sizes * rng.sample_uniform(count, low=0.3, high=0.75)
    sizes = sizes.clamp(min=config.min_face_size)
    is_front = (
        (torch.arange(count, device=rng.device) % 2 == 1)
        & (rng.sample_uniform(count) < config.pasting)
        & (is_background + is_background.roll(1) == 0)
        & (back_sizes > _MIN_BACK_SIZE)
        & (sizes < MAX_UPSCALE * source_sizes)
    )
    distances = (back_sizes + sizes) * rng.sample_uniform(count, low=0.3, high=0.65)
    angles = math.pi / 2 + rng.sample_normal(count, std=1.1)  # mostly below the larger face
    positions = layout.positions.roll(1) + torch.polar(distances, angles)
    return AnchorLayout(
        torch.where(is_front, sizes, layout.sizes),
        torch.where(is_front, positions, layout.positions),
        is_front,
    )


def paste_heads(images: Tensor, face_from_crop: Tensor, is_front: Tensor) -> None:
    """Copy an ellipse around each front anchor of the (B, S, S, 3) `images` to the tile before."""
    x, y = compute_face_grid(face_from_crop[1::2], images.shape[1])
    is_head = ((x / 0.62).square() + ((y + 0.15) / 0.78).square() < 1) & is_front[1::2, None, None]
    images[:-1:2] = torch.where(is_head[..., None], images[1::2], images[:-1:2])


def append_pasted_boxes(boxes: Tensor, is_front: Tensor) -> Tensor:
    """Extend (B, K, 4) x, y, size and validity, with the anchor first, by the pasted box."""
    pasted = boxes[:, :1].roll(-1, 0)
    absent = torch.cat((pasted[..., :2] + 1e5, pasted[..., 2:]), 2)  # far outside the tile
    return torch.cat((boxes, torch.where(is_front.roll(-1)[:, None, None], pasted, absent)), 1)
