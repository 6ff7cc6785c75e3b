"""Pose, gaze and openness, computed for F faces at once from their points."""

import numpy as np

from export.mobile.geometry import QUARTER_TURN, compute_angle_degrees
from export.mobile.tracing import Tensor, concatenate, op
from facealign_sdk import gaze, openness
from facealign_sdk.markup import EYE_REGIONS, Indices, Markup
from facealign_sdk.model.manifest import PoseConfig


def estimate_pose(landmarks: Tensor, pose: PoseConfig) -> tuple[Tensor, Tensor]:
    """Return (F, 3) yaw, pitch and roll in degrees, and (F, 4, 4) matrices."""
    identity = np.eye(2, dtype=np.float32)
    projections = (pose.weights @ landmarks).transpose(0, 2, 1)
    axes = projections[:, :, :3]
    gram = axes @ axes.transpose(0, 2, 1)
    entries = gram.reshape(-1, 4, 1)
    aa, ab, bb = entries[:, :1], entries[:, 1:2], entries[:, 3:]
    root = op("Sqrt", op("Max", aa * bb - ab * ab, 1e-12))
    shifted_trace = aa + bb + root
    rows = (shifted_trace * identity - gram) @ axes / (root * 2)
    scale = op("Sqrt", shifted_trace + root)[:, 0] / 2
    a, b, roll = rows[:, 0], rows[:, 1], [1, 2, 0]
    c = (a * b[:, roll] - a[:, roll] * b)[:, roll] / scale
    sign = op("Where", c[:, 2:] < 0, -1.0, 1.0)
    sines = concatenate(a[:, 2:], sign * b[:, 2:], -sign * a[:, 1:2], axis=1)
    horizontal = a[:, :2].reduce("L2", 1, keepdims=True)
    cosines = sign * concatenate(horizontal, c[:, 2:], a[:, :1], axis=1)
    top = concatenate(concatenate(rows, projections[:, :, 3:], axis=2).reshape(-1, 8), c, axis=1)
    matrices = op("Pad", top, [0, 0, 0, 5]) + np.eye(16)[-1]
    return compute_angle_degrees(sines, cosines), matrices.reshape(-1, 4, 4)


def estimate_gaze(
    landmarks: Tensor, irises: Tensor, markup: Markup, matrices: Tensor
) -> Tensor | None:
    """Return (F, 2) yaw and pitch in degrees, or None if `markup` defines no eyes."""
    eyes = [markup.regions.get(name, ()) for name in EYE_REGIONS]
    if not all(eyes):
        return None
    corners = [index for eye in eyes for index in (eye[0], eye[len(eye) // 2])]
    offset = irises.reduce("Mean", 1) - landmarks[:, corners].reduce("Mean", 1)
    down = matrices[:, :2, 1]
    down = down / op("Max", down.reduce("L2", 1, keepdims=True), 1e-12)
    upright_axes = concatenate(down @ QUARTER_TURN.T, down, axis=1).reshape(-1, 2, 2)
    scale = _get_scale(matrices)
    backward = upright_axes @ (matrices[:, :2, 2] / scale)[:, :, None]
    height, *depths = gaze.get_eyeball_center(markup)
    center = backward.reshape(-1, 1, 2) * np.array(depths) - np.array([0, height])
    direction = (offset / scale - (center @ upright_axes)[:, 0]) / gaze.EYEBALL_RADIUS
    direction = direction / op("Max", direction.reduce("L2", 1, keepdims=True), 1.0)
    squared_cosines = 1 - (direction * direction) @ np.array([[1, 1], [0, 1]])
    return compute_angle_degrees(-direction, op("Sqrt", op("Relu", squared_cosines)))


def compute_openness(
    landmarks: Tensor, markup: Markup, matrices: Tensor | None
) -> tuple[Tensor | None, Tensor | None]:
    """Return the (F, 2) openness of the eyes and the (F,) of the mouth, where `markup` has them."""
    if matrices is not None:
        down, scale = matrices[:, :2, 1], _get_scale(matrices)
    elif markup.outer_eye_corners:
        right, left = markup.outer_eye_corners
        down = (landmarks[:, left] - landmarks[:, right]) @ QUARTER_TURN
        scale = down.reduce("L2", 1, keepdims=True)
    else:
        return None, None
    length = op("Max", down.reduce("L2", 1, keepdims=True), 1e-12)
    axis = down / (length * op("Max", length, scale * openness.MIN_FORESHORTENING))
    heights = (landmarks @ axis[:, :, None]).reshape(-1, len(markup))

    def make_gap_weights(pairs: list[Indices]) -> np.ndarray:
        identity = np.eye(len(markup))
        return np.mean([identity[lower] - identity[upper] for upper, lower in pairs], axis=0)

    eye_openness = mouth_openness = None
    eyes = [markup.regions.get(name, ()) for name in EYE_REGIONS]
    lids = [[pair for pair in markup.lids if pair[0] in eye] for eye in eyes]
    if all(lids):
        gaps = heights @ np.stack([make_gap_weights(pairs) for pairs in lids], axis=1)
        shut_gap, wide_gap = openness.get_eye_gap_range(markup)
        eye_openness = op("Relu", gaps - shut_gap) / (wide_gap - shut_gap)
    if markup.lips:
        gaps = (heights @ make_gap_weights(list(markup.lips))[:, None]).reshape(-1)
        mouth_openness = op("Relu", gaps) / openness.WIDE_MOUTH_GAP
    return eye_openness, mouth_openness


def _get_scale(matrices: Tensor) -> Tensor:
    """Return (F, 1) pixels per outer-eye distance."""
    return matrices[:, 0, :3].reduce("L2", 1, keepdims=True)
