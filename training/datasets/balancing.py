"""Sampling weights that favor rare faces. Shapes are (M, N, 2) arrays."""

import numpy as np

from facealign_sdk.geometry import FloatArray, Template
from facealign_sdk.markup import IBUG68

# Gaps between lids or lips, relative to the width of the eye or mouth.
_MAX_CLOSED_EYE_GAP = 0.14
_MIN_WINK_GAP_DIFFERENCE = 0.1
_MIN_OPEN_MOUTH_GAP = 0.45
_MIN_FRONTAL_EYE_WIDTH_RATIO = 0.7


def compute_rarity_weights(shapes: FloatArray, template: Template) -> FloatArray:
    """Return (M,) weights from 1 to 12 that grow with the Procrustes distance from `template`."""
    aligned = np.array([template.fit_to_landmarks(shape).invert().apply(shape) for shape in shapes])
    distances = np.linalg.norm(aligned - template.crop_points, axis=(1, 2)) + 1e-3
    return (3 * (distances / np.median(distances)) ** 1.2).clip(1, 12)


def _measure_opening(
    shapes: FloatArray, region_name: str, pairs: tuple[tuple[int, ...], ...]
) -> tuple[FloatArray, FloatArray]:
    """Return a region's (M,) mean gaps of `pairs` relative to its width, and its (M,) widths."""
    region = IBUG68.regions[region_name]
    widths = np.linalg.norm(shapes[:, region[0]] - shapes[:, region[len(region) // 2]], axis=1)
    upper, lower = np.transpose(pairs)
    gaps = np.linalg.norm(shapes[:, upper] - shapes[:, lower], axis=2).mean(1)
    return gaps / (widths + 1e-3), widths


def compute_expression_weights(shapes: FloatArray) -> FloatArray:
    """Return (M,) weights that favor winks, closed eyes and open mouths of frontal iBUG shapes."""
    right_gaps, right_widths = _measure_opening(shapes, "right_eye", IBUG68.lids[:2])
    left_gaps, left_widths = _measure_opening(shapes, "left_eye", IBUG68.lids[2:])
    mouth_gaps, _ = _measure_opening(shapes, "outer_lips", IBUG68.lips[1:2])
    narrower, wider = np.sort((right_widths, left_widths), axis=0)
    is_frontal = narrower > _MIN_FRONTAL_EYE_WIDTH_RATIO * wider
    is_closed = np.minimum(right_gaps, left_gaps) < _MAX_CLOSED_EYE_GAP
    is_wink = is_closed & (np.abs(right_gaps - left_gaps) > _MIN_WINK_GAP_DIFFERENCE)
    extra_weights = 2 * is_closed + 25 * is_wink + 4 * (mouth_gaps > _MIN_OPEN_MOUTH_GAP)
    return (1 + is_frontal * extra_weights).astype(np.float32)
