"""Transforms, boxes and warping: pure functions, shared by the runtime and by training.

Points are (N, 2) float32 arrays of x and y in pixels, with (0, 0) at the center of the top-left
pixel. As the complex number x + iy, a point takes one multiply and one add per similarity.
A transform named `a_from_b` maps coordinates in frame b to frame a.
"""

from facealign_sdk.geometry.arrays import Box, FloatArray, ImageArray, as_complex
from facealign_sdk.geometry.boxes import (
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)
from facealign_sdk.geometry.template import Template
from facealign_sdk.geometry.transforms import (
    Similarity,
    flip_landmarks,
    get_crop_center,
    make_centered_transform,
    rescale_points,
)
from facealign_sdk.geometry.warping import MAX_BILINEAR_DOWNSCALE, warp_crop

__all__ = [
    "MAX_BILINEAR_DOWNSCALE",
    "Box",
    "FloatArray",
    "ImageArray",
    "Similarity",
    "Template",
    "as_complex",
    "compute_bounding_box",
    "compute_box_center",
    "compute_box_size",
    "flip_landmarks",
    "get_crop_center",
    "make_centered_transform",
    "rescale_points",
    "warp_crop",
]
