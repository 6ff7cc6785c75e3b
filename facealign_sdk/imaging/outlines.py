"""Outlines of the head, the face and its regions: (N, 2) points whose convex hull is the area."""

import numpy as np

from facealign_sdk.face import Face
from facealign_sdk.geometry import Box, FloatArray
from facealign_sdk.validation import validate_choice

# An ellipsoid around the skull, ears and short hair, in the frame of `Pose.matrix`: x to the
# subject's left, y down and z backward, in outer-eye distances (about 90 mm).
_HEAD_CENTER = np.array((0, -0.05, 0.7, 1), np.float32)
_HEAD_RADII = np.array((1.2, 1.65, 1.45), np.float32)

# Circles around the landmarks, in units of the largest distance from their box's center.
_FACE_CIRCLE_RADIUS = 1.3  # covers the face even if the estimated pose is wrong
_HEAD_CIRCLE_RADIUS = 2.1  # reaches the top of the head in any direction

# An ellipse around a detector's box, from its center and in its sides.
_BOX_HEAD_CENTER = np.array((0, -0.15), np.float32)
_BOX_HEAD_RADII = np.array((0.8, 1), np.float32)

_FOREHEAD_HEIGHT = 0.18  # above the brows, as a fraction of their distance from the chin
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False, dtype=np.float32)
_UNIT_CIRCLE = np.stack((np.cos(_ANGLES), np.sin(_ANGLES)), 1)


def compute_outline(face: Face, region: str) -> FloatArray:
    """Return the outline, in image pixels, of "face", "head" or a region of the markup."""
    validate_choice("region", region, ("face", "head", *face.markup.regions))
    if region in face.markup.regions:
        return face.region(region)
    return compute_head_outline(face) if region == "head" else _compute_face_outline(face)


def compute_head_outline(face: Face) -> FloatArray:
    """Return the outline of the whole head, in image pixels."""
    center = (face.box[:2] + face.box[2:]) / 2
    circle = _UNIT_CIRCLE * np.linalg.norm(face.landmarks - center, axis=1).max()
    if face.pose is None:
        return center + _HEAD_CIRCLE_RADIUS * circle
    projection = face.pose.matrix[:2]
    # An ellipsoid projects to the ellipse whose axes are the left singular vectors.
    directions, lengths, _ = np.linalg.svd(projection[:, :3] * _HEAD_RADII)
    ellipse = (_UNIT_CIRCLE * lengths) @ directions.T + projection @ _HEAD_CENTER
    return np.concatenate((ellipse, center + _FACE_CIRCLE_RADIUS * circle), dtype=np.float32)


def estimate_head_outline(box: Box) -> FloatArray:
    """Return the outline of an upright head, from a detector's square `x1 y1 x2 y2` alone."""
    x1, y1, x2, y2 = box
    ellipse = (x2 - x1) * (_BOX_HEAD_CENTER + _BOX_HEAD_RADII * _UNIT_CIRCLE)
    return ellipse + np.float32(((x1 + x2) / 2, (y1 + y2) / 2))


def _compute_face_outline(face: Face) -> FloatArray:
    """Return the landmarks and, if they end at the brows, the lower forehead."""
    names = face.markup.regions.keys()
    if "face_oval" in names or not {"right_brow", "left_brow", "jaw"} <= names:
        return face.landmarks
    brows = np.concatenate((face.region("right_brow"), face.region("left_brow")))
    jaw = face.region("jaw")
    upward = brows.mean(0) - jaw[len(jaw) // 2]
    return np.concatenate((face.landmarks, brows + _FOREHEAD_HEIGHT * upward))
