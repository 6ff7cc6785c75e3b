"""Scales arrays of any numeric type to uint8."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray

_INTEGER_MAX_VALUES = (255, 1023, 4095, 65535)
_FLOAT_MAX_VALUES = (1, *_INTEGER_MAX_VALUES)
_OVERSHOOT_TOLERANCE = 0.4  # resampling and noise exceed a float image's range by less than this
_OUTLIER_FRACTION = 0.002  # of the nonzero values, at each end of the range
_SAMPLE_PIXEL_COUNT = 256 * 256
_MIN_CONTRAST = 1 / 8  # a deep image that spans less of its nominal range is stretched


def scale_to_uint8(array: NDArray[Any]) -> ImageArray:
    """Map (H, W, C) color values to uint8, by a range that a few outliers do not affect."""
    if array.dtype.kind not in "buif":
        raise FaceAlignError(f"an image holds integers or floats, not {array.dtype}")
    _validate_finite(array)
    black, white = _estimate_range(array)
    return _map_range(array, black, white)


def scale_alpha_to_uint8(alpha: NDArray[Any]) -> ImageArray:
    """Map (H, W) opacities to uint8. Their range may differ from that of the colors."""
    _validate_finite(alpha)
    return _map_range(alpha, 0, _find_max_value(alpha, 0, float(alpha.max())))


def _validate_finite(array: NDArray[Any]) -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise FaceAlignError("the image holds NaN or infinite values")


def _map_range(array: NDArray[Any], black: float, white: float) -> ImageArray:
    gain = 255 / (white - black)
    with np.errstate(over="ignore"):  # an outlier beyond float32 is clipped like any other
        scaled = np.multiply(array, gain, dtype=np.float32, order="C")
    scaled += 0.5 - black * gain
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


def _sample_values(array: NDArray[Any]) -> NDArray[np.float32]:
    """Return a flat sample of the nonzero values, without isolated hot pixels and columns."""
    step = max(math.isqrt(array.shape[0] * array.shape[1] // _SAMPLE_PIXEL_COUNT), 1)
    with np.errstate(over="ignore"):
        sample = np.ascontiguousarray(array[::step, ::step], np.float32)
    filtered = cv2.medianBlur(sample, 3)
    values = filtered if filtered.any() else sample
    # Zeros are excluded, or a small subject on a black canvas would count as outliers.
    return np.asarray(values[values != 0] if values.any() else values.ravel(), np.float32)


def _estimate_range(array: NDArray[Any]) -> tuple[float, float]:
    """Return the values of `array` that become 0 and 255."""
    values = _sample_values(array)
    outlier_count = int(len(values) * _OUTLIER_FRACTION)
    ranks = [outlier_count, len(values) - 1 - outlier_count]
    low, high = np.partition(values, ranks)[ranks].tolist()
    max_value = _find_max_value(array, low, high)
    span = high - low
    if max_value == 1 or span >= _MIN_CONTRAST * max_value:
        return 0, max_value
    if max_value == 255:
        # Fractions in so narrow a band are physical units, such as temperatures.
        is_fractional = span > 0 and not np.array_equal(values, values.round())
        return (low, high) if is_fractional else (0, max_value)
    # One count becomes at most one level, so a flat image keeps its brightness.
    black = low - max(255 - span, 0) * low / max_value
    return black, black + max(span, 255)


def _find_max_value(array: NDArray[Any], low: float, high: float) -> int:
    """Return the smallest nominal range that holds the values from `low` to `high`."""
    is_integer = array.dtype.kind in "ui"
    max_values = _INTEGER_MAX_VALUES if is_integer else _FLOAT_MAX_VALUES
    tolerance = 0 if is_integer else _OVERSHOOT_TOLERANCE
    max_value = next((value for value in max_values if high <= value * (1 + tolerance)), None)
    if max_value is None or low < -_OVERSHOOT_TOLERANCE * max(high, 1):
        raise FaceAlignError(
            f"the image's {array.dtype} values run from {low:g} to {high:g}; they must lie between"
            f" 0 and one of {', '.join(map(str, max_values))} (undo any normalization)"
        )
    return max_value
