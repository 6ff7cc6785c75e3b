"""Color, illumination, tone and sensor noise."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from training.config import AugmentationConfig
from training.transforms.deformation import split_columns
from training.transforms.rng import Rng

NOISE_OFFSET_LIMIT = 256
NOISE_FIELD_STD = 24
_GRAIN_SIZES = 1, 1.4, 2, 2.8, 4  # pixels
_GRAIN_ROW_COUNT = 512  # of the noise field, from the start of one grain's rows to the next's
_GRAY_WEIGHTS = 0.207, 0.586  # of red and blue, which networks weigh equally, and of green
_DARK_NOISE_PROBABILITY = 0.7
_VIGNETTE_PROBABILITY = 0.7
_MIN_VIGNETTE_GAIN = 0.018


class Photometry(NamedTuple):
    """Applied in the order of the fields."""

    color_matrices: Tensor
    """(B, 3, 3)"""
    gradients: Tensor
    """(B, 2) change of log gain per face size, along x and y."""
    shadows: Tensor
    """(B, 6): the x, y and constant terms of a shadow edge's logit, the gain in the shadow, a
    vignette's radius in face sizes, and the gain outside it."""
    gammas: Tensor
    """(B,)"""
    hazes: Tensor
    """(B,) black level, from 0 to 1."""
    noise_stds: Tensor
    """(B,) in intensity levels of 255."""
    noise_offsets: Tensor
    """(B, 2) column and row of the crop in the noise field."""


def make_noise_field(crop_size: int) -> Tensor:
    """Return fixed (H, W, 3) int8 Gaussian noise, from which each crop reads a random window.

    Sampling new noise for each crop would cost a CPU more than all other augmentation. Half of
    the variance is shared by the channels. Each of `_GRAIN_SIZES` has a band of rows.
    """
    side_length = crop_size + NOISE_OFFSET_LIMIT
    generator = torch.Generator().manual_seed(0)
    bands = []
    for grain_size in _GRAIN_SIZES:
        is_last = grain_size == _GRAIN_SIZES[-1]
        shape = side_length if is_last else _GRAIN_ROW_COUNT, side_length
        white_shape = (round(length / grain_size) for length in shape)
        white = torch.randn(1, 4, *white_shape, generator=generator)
        band = torch.nn.functional.interpolate(white, shape, mode="bicubic")[0]
        bands.append(band.permute(1, 2, 0) / band.std())
    normal = torch.cat(bands).contiguous()
    noise = (normal[..., :3] + normal[..., 3:]) * (NOISE_FIELD_STD / math.sqrt(2))
    return noise.round().clamp(-127, 127).to(torch.int8)


def compute_illumination(x: Tensor, y: Tensor, gradients: Tensor, shadows: Tensor) -> Tensor:
    """Return the gain at (B, ...) coordinates in the face frame."""
    slope_x, slope_y = split_columns(gradients, x)
    edge_x, edge_y, edge_offset, shadow_gain, radius, vignette_gain = split_columns(shadows, x)
    lit_fraction = torch.sigmoid(edge_x * x + edge_y * y + edge_offset)
    inner_fraction = torch.sigmoid(9 * (radius - torch.hypot(x, 0.8 * (y + 0.1))))
    return (
        (slope_x * x + slope_y * y).clamp(-1, 0.5).exp()
        * (shadow_gain + (1 - shadow_gain) * lit_fraction)
        * (vignette_gain + (1 - vignette_gain) * inner_fraction)
    )


def apply_tone_curve(values: Tensor, gammas: Tensor, hazes: Tensor) -> Tensor:
    """Map intensities from 0 to 255; `gammas` and `hazes` broadcast with `values`."""
    return 255 * (hazes + (1 - hazes) * (values / 255).clamp(1e-5, 1) ** gammas)


def _sample_shadows(rng: Rng, is_low_key: Tensor, min_gain: float) -> Tensor:
    """Sample hard side light, often with a dark background, where the (B,) `is_low_key` is 1."""
    count = len(is_low_key)
    angles = rng.sample_normal(count, std=0.45) + math.pi * rng.sample_flags(count, 0.5)
    sharpness = 4 * 8 ** rng.sample_uniform(count)
    has_vignette = is_low_key * rng.sample_flags(count, _VIGNETTE_PROBABILITY)
    columns = (
        sharpness * angles.cos(),
        sharpness * angles.sin(),
        sharpness * (0.03 + rng.sample_normal(count, std=0.1)),
        min_gain ** (is_low_key * rng.sample_uniform(count, low=0.25)),
        rng.sample_uniform(count, low=0.5, high=0.9),
        _MIN_VIGNETTE_GAIN ** (has_vignette * rng.sample_uniform(count)),
    )
    return torch.stack(columns, 1)


def _sample_color_matrices(rng: Rng, config: AugmentationConfig, gains: Tensor) -> Tensor:
    count = len(gains)
    strength = config.strength
    is_color = 1 - rng.sample_flags(count, config.grayscale * strength)
    changes = rng.sample_uniform(count, low=-1) * (config.saturation_range * strength)
    saturations = ((1 + changes) * is_color)[:, None, None]
    tints = 1 + rng.sample_normal(count, 3, std=config.tint_std * strength) * is_color[:, None]
    identity = torch.eye(3, device=rng.device)
    outer_weight, green_weight = _GRAY_WEIGHTS
    gray = outer_weight + (green_weight - outer_weight) * identity[1]
    return (gains[:, None] * tints)[..., None] * (saturations * identity + (1 - saturations) * gray)


def _sample_noise_offsets(rng: Rng, count: int, coarse_probability: float) -> Tensor:
    offsets = rng.sample_integers(count, 2, limit=NOISE_OFFSET_LIMIT)
    if coarse_probability:
        bands = 1 + rng.sample_integers(count, limit=len(_GRAIN_SIZES) - 1)
        is_coarse = rng.sample_flags(count, coarse_probability).long()
        offsets[:, 1] += _GRAIN_ROW_COUNT * bands * is_coarse
    return offsets


def sample_photometry(rng: Rng, config: AugmentationConfig, is_low_key: Tensor) -> Photometry:
    """Sample the parameters of B crops; the (B,) flags `is_low_key` select those with a shadow."""
    count = len(is_low_key)
    strength = config.strength

    def sample_flags(probability: float) -> Tensor:
        return rng.sample_flags(count, probability * strength)

    is_dark = sample_flags(config.dark)
    gains = 1 + rng.sample_uniform(count, low=-1) * (config.gain_range * strength)
    gains *= config.min_dark_gain ** (is_dark * rng.sample_uniform(count))
    gains *= 1 + sample_flags(config.overexposure) * rng.sample_uniform(count)
    is_noisy = torch.maximum(
        sample_flags(config.noise), is_dark * sample_flags(_DARK_NOISE_PROBABILITY)
    )
    noise_stds = is_noisy * config.max_noise_std * rng.sample_uniform(count, low=0.125)
    gradients = rng.sample_normal(count, 2, std=config.gradient_std)
    return Photometry(
        color_matrices=_sample_color_matrices(rng, config, gains),
        gradients=gradients * sample_flags(config.gradient)[:, None],
        shadows=_sample_shadows(rng, is_low_key, config.min_shadow_gain),
        gammas=rng.sample_normal(count, std=config.gamma_std * strength).exp(),
        hazes=sample_flags(config.haze) * rng.sample_uniform(count, high=config.max_haze),
        noise_stds=noise_stds * gains.clamp(0.4, 1),
        noise_offsets=_sample_noise_offsets(rng, count, config.coarse_noise),
    )
