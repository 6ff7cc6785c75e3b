"""Elastic deformation as a sum of sine waves, which gives a face other proportions."""

import math

import torch
from torch import Tensor

from training.transforms.rng import Rng

WAVE_COUNT = 3
_FREQUENCY_STD = 4.5  # radians per face size
_MAX_FREQUENCY = 7  # keeps the deformation invertible
_INVERSION_STEP_COUNT = 3


def sample_waves(rng: Rng, count: int, probability: float, amplitude_std: float) -> Tensor:
    """Return (count, WAVE_COUNT, 5): x and y frequency, phase, and x and y amplitude."""
    frequencies = rng.sample_normal(count, WAVE_COUNT, 2, std=_FREQUENCY_STD)
    phases = rng.sample_uniform(count, WAVE_COUNT, 1, high=2 * math.pi)
    amplitudes = rng.sample_normal(count, WAVE_COUNT, 2, std=amplitude_std)
    amplitudes *= rng.sample_flags(count, probability)[:, None, None]
    return torch.cat((frequencies.clamp(-_MAX_FREQUENCY, _MAX_FREQUENCY), phases, amplitudes), 2)


def split_columns(parameters: Tensor, like: Tensor) -> list[Tensor]:
    """Split (B, C) `parameters` into C tensors that broadcast with the (B, ...) tensor `like`."""
    return [column.reshape(-1, *[1] * (like.ndim - 1)) for column in parameters.unbind(1)]


def displace(x: Tensor, y: Tensor, waves: Tensor) -> tuple[Tensor, Tensor]:
    """Map (B, ...) coordinates in the face frame to their positions before the deformation."""
    rigid_x, rigid_y = x, y
    for wave in waves.unbind(1):
        frequency_x, frequency_y, phase, amplitude_x, amplitude_y = split_columns(wave, x)
        sine = torch.sin(frequency_x * x + frequency_y * y + phase)
        rigid_x = rigid_x + amplitude_x * sine
        rigid_y = rigid_y + amplitude_y * sine
    return rigid_x, rigid_y


def deform_points(rigid_points: Tensor, waves: Tensor) -> Tensor:
    """Invert `displace` for (B, N, 2) points, by fixed-point iteration."""
    points = rigid_points
    for _ in range(_INVERSION_STEP_COUNT):
        displaced = torch.stack(displace(points[..., 0], points[..., 1], waves), 2)
        points = points + rigid_points - displaced
    return points
