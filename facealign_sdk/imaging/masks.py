"""Feathered masks of a face or of one of its regions."""

from collections.abc import Sequence
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face, validate_face
from facealign_sdk.geometry import FloatArray, Similarity, compute_bounding_box
from facealign_sdk.imaging.outlines import compute_outline
from facealign_sdk.imaging.raster import clip_bounds, is_inside_image, rasterize_hull
from facealign_sdk.validation import validate_number

DEFAULT_FEATHER = 0.1
_GRID_SIZE = 256  # a mask is computed on a grid with this longer side, then resampled
_DISTANCE_GRID_SIZE = 64  # distances to the landmarks are smooth, so they need fewer samples
_MAX_DISTANCE = 1e6  # grid cells; stands for no point at all, since infinity cannot be resampled
_SELF_OCCLUSION_YAW = 30  # degrees; beyond it, the head hides its own far side
# The mask rises from 0 to 1 over this part of the way from a hidden landmark to a visible one.
_OCCLUSION_RAMP = (0.4, 0.8)
_JAW_DISTANCE_WEIGHT = 2.5  # hair or a collar that hides the jaw seldom covers much of the cheek


def create_mask(
    face: Face,
    shape: Sequence[int],
    region: str = "face",
    *,
    feather: float = DEFAULT_FEATHER,
    include_hidden: bool = False,
) -> FloatArray:
    """Return an (H, W) float32 mask that is 1 inside `region`, 0.5 on its outline and 0 outside.

    Args:
        face: A result of `detect` or `update`.
        shape: The image's shape, (H, W) or (H, W, C).
        region: "face", "head", or a region of the markup, such as "outer_lips".
        feather: The width of the soft edge, as a fraction of `face.size`.
        include_hidden: Keep the parts that lie behind an object, such as a hand.
    """
    validate_face(face)
    validate_number("feather", feather, 0, 1)
    mask = np.zeros(_parse_shape(shape), np.float32)
    outline = compute_outline(face, region)
    feather_width = feather * face.size
    padding = feather_width / 2 + 2 + face.size / 50
    corners = compute_bounding_box(outline).reshape(2, 2) + np.float32(((-padding,), (padding,)))
    left, top, right, bottom = clip_bounds(corners, mask.shape)
    if left == right or top == bottom:
        return mask

    extent = corners[1] - corners[0]
    scale = _GRID_SIZE / float(extent.max())
    grid_from_image = Similarity(scale, -scale * complex(*corners[0].tolist()))
    grid_shape = np.ceil(extent[::-1] * scale).astype(int).tolist()
    interior = rasterize_hull(grid_from_image.apply(outline), grid_shape)
    grid = _feather_edge(interior, feather_width * scale)
    if not include_hidden:
        grid *= _interpolate_visibility(face, mask.shape, grid_from_image, grid_shape)
    mask[top:bottom, left:right] = cv2.warpAffine(
        grid,
        grid_from_image.compose(Similarity(1, complex(left, top))).to_matrix(),
        (right - left, bottom - top),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    ).clip(0, 1)
    return mask


def apply_smoothstep(values: NDArray[Any]) -> FloatArray:
    """Map values to [0, 1], with a slope of zero at 0 and at 1."""
    clipped = values.clip(0, 1).astype(np.float32, copy=False)
    return clipped * clipped * (3 - 2 * clipped)


def _parse_shape(shape: Any) -> tuple[int, int]:
    if not isinstance(shape, Sequence) or len(shape) not in (2, 3):
        description = repr(shape) if isinstance(shape, Sequence) else type(shape).__name__
        raise FaceAlignError(f"shape must be (H, W) or (H, W, C), not {description}")
    for side in shape[:2]:
        validate_number("each side of shape", side, 1, integer=True)
    return shape[0], shape[1]


def _feather_edge(interior: NDArray[np.uint8], width: float) -> FloatArray:
    """Soften the edge of a binary mask over `width` pixels, or less if the area is narrower."""
    depth, distance = (
        cv2.distanceTransform(binary, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for binary in (interior, 1 - interior)
    )
    width = max(min(width, float(depth.max())), 1)
    signed_distance = depth - distance + 0.5 - interior  # the edge lies between pixels
    return apply_smoothstep(0.5 + signed_distance / width)


def _find_occluded_landmarks(face: Face, shape: Sequence[int]) -> NDArray[np.bool_]:
    """Flag the landmarks behind an object: not those outside the image or behind the head."""
    points = face.landmarks
    if face.visible is None:
        return np.zeros(len(points), bool)
    is_occluded = ~face.visible & is_inside_image(points, shape)
    if face.pose is not None and abs(face.pose.yaw) > _SELF_OCCLUSION_YAW:
        forward = -face.pose.matrix[:2, 2]
        mirror = list(face.markup.mirror)
        is_far_side = (points - points[mirror]) @ forward > 0
        is_occluded &= ~(is_far_side & face.visible[mirror])
    return is_occluded


def _interpolate_visibility(
    face: Face, shape: Sequence[int], grid_from_image: Similarity, grid_shape: Sequence[int]
) -> FloatArray | float:
    """Return a grid that is 0 near the occluded landmarks and 1 near the visible ones."""
    is_occluded = _find_occluded_landmarks(face, shape)
    if face.visible is None or not is_occluded.any():
        return 1.0
    weights = np.ones(len(is_occluded), np.float32)
    weights[list(face.markup.regions.get("jaw", ()))] = _JAW_DISTANCE_WEIGHT
    weights[face.visible] = 1
    weighted_points = np.column_stack((grid_from_image.apply(face.landmarks), weights))
    occluded_distance = _compute_nearest_distances(weighted_points[is_occluded], grid_shape)
    visible_distance = _compute_nearest_distances(weighted_points[face.visible], grid_shape)
    fraction = occluded_distance / np.maximum(occluded_distance + visible_distance, 1)
    start, end = _OCCLUSION_RAMP
    return apply_smoothstep((fraction - start) / (end - start))


def _compute_nearest_distances(points: FloatArray, grid_shape: Sequence[int]) -> FloatArray:
    """Return each grid cell's least weighted distance to (N, 3) points: x, y and weight."""
    rows, columns = (
        (np.arange(_DISTANCE_GRID_SIZE, dtype=np.float32) + 0.5) * side / _DISTANCE_GRID_SIZE - 0.5
        for side in grid_shape
    )
    squares = np.full((len(rows), len(columns)), np.inf, np.float32)
    for x, y, weight in points:
        point_squares = (weight * (rows[:, None] - y)) ** 2 + (weight * (columns - x)) ** 2
        np.minimum(squares, point_squares, out=squares)
    distances = np.sqrt(squares).clip(max=_MAX_DISTANCE)
    return cast("FloatArray", cv2.resize(distances, (grid_shape[1], grid_shape[0])))
