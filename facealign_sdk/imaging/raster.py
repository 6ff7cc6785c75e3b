"""Pixel-level operations that masks, crops, quality and anonymization share."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box

FRACTION_BITS = 4  # of the fixed-point coordinates that OpenCV's drawing functions take
_MEAN_SAMPLES_PER_CELL = 16  # along each axis
_BLUR_SAMPLES_PER_CELL = 8


def to_fixed_point(points: FloatArray) -> NDArray[np.int32]:
    """Convert pixel coordinates for an OpenCV drawing call with `shift=FRACTION_BITS`."""
    return np.rint(points * (1 << FRACTION_BITS)).astype(np.int32)


def is_inside_image(points: FloatArray, shape: Sequence[int]) -> NDArray[np.bool_]:
    """Return (N,) flags for the (N, 2) points that lie in an image of `shape` (H, W, ...)."""
    return np.asarray(((points >= -0.5) & (points + 0.5 <= (shape[1], shape[0]))).all(1))


def clip_bounds(points: FloatArray, shape: Sequence[int]) -> tuple[int, int, int, int]:
    """Return the slice limits (left, top, right, bottom) of (N, 2) points within `shape`."""
    x1, y1, x2, y2 = compute_bounding_box(points).tolist()
    limits = math.floor(x1), math.floor(y1), math.ceil(x2) + 1, math.ceil(y2) + 1
    left, top, right, bottom = np.clip(limits, 0, (shape[1], shape[0]) * 2).tolist()
    return left, top, right, bottom


def rasterize_hull(points: FloatArray, shape: Sequence[int]) -> ImageArray:
    """Return an (H, W) uint8 mask that is 1 in the convex hull of (N, 2) points."""
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(to_fixed_point(points)), 1, shift=FRACTION_BITS)
    return mask


def average_cells(image: ImageArray, cell_size: float) -> ImageArray:
    """Return an image with one pixel for each cell of about `cell_size` pixels: its mean."""
    height, width = image.shape[:2]
    columns, rows = (min(max(round(side / cell_size), 1), side) for side in (width, height))
    if cell_size > 2 * _MEAN_SAMPLES_PER_CELL:  # averaging every pixel would take milliseconds
        size = columns * _MEAN_SAMPLES_PER_CELL, rows * _MEAN_SAMPLES_PER_CELL
        image = cast("ImageArray", cv2.resize(image, size))
    return cast("ImageArray", cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA))


def blur_image(image: ImageArray, cell_size: float) -> ImageArray:
    """Interpolate smoothly between the means of cells of `cell_size` pixels.

    Only those means reach the result, so deconvolution cannot restore finer detail.
    """
    height, width = image.shape[:2]
    cells = average_cells(image, cell_size)
    scale = min(_BLUR_SAMPLES_PER_CELL, max(cell_size, 1))
    smooth = cv2.GaussianBlur(cv2.resize(cells, None, fx=scale, fy=scale), (0, 0), scale / 3)
    return cast("ImageArray", cv2.resize(smooth, (width, height)))


def blend_images(background: ImageArray, foreground: ImageArray, alpha: FloatArray) -> ImageArray:
    """Return a new (H, W, 3) image: `foreground` where the (H, W) `alpha` is 1."""
    return cast("ImageArray", cv2.blendLinear(foreground, background, alpha, 1 - alpha))
