"""Draws glasses. The data has few closed eyes behind glasses, so networks read frames as lids."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.markup import IBUG68
from training.datasets.patches import Patch

_SUPERSAMPLING = 4


def _to_polylines(points: NDArray[Any]) -> list[NDArray[np.int32]]:
    """Convert (N,) complex image points to OpenCV's polyline in the supersampled masks."""
    coordinates = _SUPERSAMPLING * (np.c_[points.real, points.imag] + 0.5) - 0.5
    return [np.rint(coordinates).astype(np.int32)]


def draw_glasses(patch: Patch, rng: np.random.Generator) -> Patch:
    """Add a frame, tinted lenses and sometimes a reflection to a face with iBUG's points."""
    right_eye, left_eye = (
        complex(*patch.face.points[list(IBUG68.regions[name])].mean(0))
        for name in ("right_eye", "left_eye")
    )
    axis = left_eye - right_eye  # the unit of the lengths below
    height, width = patch.image.shape[:2]
    frame, lenses = np.zeros((2, _SUPERSAMPLING * height, _SUPERSAMPLING * width), np.uint8)
    half_width = rng.uniform(0.36, 0.45)
    half_height = rng.uniform(0.19, 0.36)
    offset_y = rng.uniform(-0.02, 0.12)
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 40)).view(np.float64).reshape(-1, 2)
    superellipse = np.sign(circle) * np.abs(circle) ** rng.uniform(0.4, 1)
    outline = superellipse @ (half_width, 1j * half_height) + 1j * offset_y
    thickness = max(2, round(_SUPERSAMPLING * abs(axis) * rng.uniform(0.015, 0.085)))
    for eye, sign in ((right_eye, -1), (left_eye, 1)):
        cv2.fillPoly(lenses, _to_polylines(eye + axis * outline), 255)
        cv2.polylines(frame, _to_polylines(eye + axis * outline), True, 255, thickness)
        for ends in ((half_width, 0.65), (-half_width, -0.5)):  # the temple and half the bridge
            line = sign * np.array(ends) + 1j * (offset_y - 0.4 * half_height)
            cv2.polylines(frame, _to_polylines(eye + axis * line), False, 255, thickness)
    frame_alpha, lens_alpha = (
        cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
        for mask in (frame, lenses)
    )
    glare = cv2.resize(rng.random((12, 12)) ** 4, (width, height)) * rng.choice((0, 60, 140))
    tinted = patch.image + lens_alpha * (patch.image * rng.uniform(-0.25, 0) + glare[..., None])
    color = (230 * rng.random() ** 3 + rng.normal(0, 12, 3)).clip(0, 255)
    image = tinted + frame_alpha * (color - tinted)
    return Patch(image.clip(0, 255).astype(np.uint8), patch.face)
