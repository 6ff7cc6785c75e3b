"""Axis-aligned boxes, as `x1 y1 x2 y2` in pixels."""

import math

import numpy as np

from facealign_sdk.geometry.arrays import Box, FloatArray


def compute_bounding_box(points: FloatArray) -> FloatArray:
    """Return the (4,) box of (N, 2) points."""
    rows = points.T.copy()  # NumPy reduces a contiguous axis several times faster
    return np.concatenate((np.minimum.reduce(rows, 1), np.maximum.reduce(rows, 1)))


def compute_box_size(box: Box | FloatArray) -> float:
    """Return sqrt(width * height), which defines the size of a face."""
    x1, y1, x2, y2 = box
    return math.sqrt((x2 - x1) * (y2 - y1))


def compute_box_center(box: Box | FloatArray) -> complex:
    """Return the center as x + iy."""
    x1, y1, x2, y2 = box
    return complex(x1 + x2, y1 + y2) / 2
