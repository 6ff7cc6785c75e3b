"""Validation of the options and boxes that users pass."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import Box

_MAX_COORDINATE_SUM = 1e7  # pixels; beyond this, float32 does not resolve adjacent pixels
_MIN_BOX_SIDE = 1e-2  # pixels


def validate_number(
    name: str, value: Any, minimum: float, maximum: float = math.inf, *, integer: bool = False
) -> None:
    """Raise `FaceAlignError` unless the parameter `name` is a finite number within the limits."""
    if isinstance(value, bool) or not (
        isinstance(value, Integral if integer else Real)
        and math.isfinite(value)
        and minimum <= float(value) <= maximum
    ):
        kind = "an integer" if integer else "a finite number"
        limits = f" from {minimum} to {maximum}"
        if maximum == math.inf:
            limits = "" if minimum == -math.inf else f" of at least {minimum}"
        raise FaceAlignError(f"{name} must be {kind}{limits}, not {value!r}")


def validate_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise FaceAlignError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")


def validate_boxes(boxes: Any) -> Sequence[Box]:
    """Return `boxes` as tuples of floats, or raise `FaceAlignError` for a malformed one."""
    try:
        rows = boxes.tolist() if isinstance(boxes, np.ndarray) else boxes
        parsed = [(float(x1), float(y1), float(x2), float(y2)) for x1, y1, x2, y2 in rows]
    except (TypeError, ValueError) as error:
        raise FaceAlignError(f"boxes must be a list of (x1, y1, x2, y2): {error}") from error
    for box in parsed:
        x1, y1, x2, y2 = box
        if not abs(x1) + abs(y1) + abs(x2) + abs(y2) < _MAX_COORDINATE_SUM:
            raise FaceAlignError(f"the box {box} is not finite, or is far outside any image")
        if x2 - x1 < _MIN_BOX_SIDE or y2 - y1 < _MIN_BOX_SIDE:
            raise FaceAlignError(
                f"the box {box} is empty or inverted: a box is (x1, y1, x2, y2), whereas"
                " face_recognition gives (top, right, bottom, left) and OpenCV (x, y, w, h)"
            )
        if x2 <= 1 and y2 <= 1 and x1 >= 0 and y1 >= 0:
            raise FaceAlignError(f"the box {box} has normalized coordinates: give it in pixels")
    return parsed
