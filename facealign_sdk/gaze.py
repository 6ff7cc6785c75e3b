"""Gaze direction from the irises' positions on two spherical eyeballs."""

import math
from dataclasses import dataclass

from facealign_sdk.markup import EYE_REGIONS, MESH478, Markup
from facealign_sdk.openness import PointList
from facealign_sdk.pose import Pose

# In units of the outer-eye distance. The eyeball's center is placed, relative to the eye's
# corners, so that training portraits that look into the camera have a gaze of zero at any pose.
EYEBALL_RADIUS = 0.135  # 12 mm of 90 mm
CENTER_HEIGHT = 0.027
HORIZONTAL_CENTER_DEPTH = 0.08
VERTICAL_CENTER_DEPTH = 0.015  # smaller, since the corners follow a vertical eye movement
MESH_EYEBALL_CENTER = (0.018, 0.06, 0.02)  # the same three, from MediaPipe's points on FairFace


@dataclass(frozen=True)
class Gaze:
    """Angles in degrees, in the camera's frame. Both are 0 for a look into the camera."""

    yaw: float
    """Positive toward the image's left."""
    pitch: float
    """Positive toward the image's top."""


def get_eyeball_center(markup: Markup) -> tuple[float, float, float]:
    """Return the center's height and its horizontal and vertical depth, in outer-eye distances."""
    if markup == MESH478:
        return MESH_EYEBALL_CENTER
    return CENTER_HEIGHT, HORIZONTAL_CENTER_DEPTH, VERTICAL_CENTER_DEPTH


def estimate_gaze(points: PointList, irises: PointList, markup: Markup, pose: Pose) -> Gaze | None:
    """Return the mean gaze of both eyes, or None if `markup` defines no eyes.

    Args:
        points: (N, 2) landmarks in image pixels.
        irises: (2, 2) iris centers in image pixels.
        markup: Its eye regions are contours that start at a corner.
        pose: The head's pose.
    """
    (ax, ay, az, _), (_, by, bz, _), _, _ = pose.matrix.tolist()
    offset = 0j
    for name, iris in zip(EYE_REGIONS, irises, strict=True):
        if not (eye := markup.regions.get(name)):
            return None
        corner_sum = complex(*points[eye[0]]) + complex(*points[eye[len(eye) // 2]])
        offset += (complex(*iris) - corner_sum / 2) / 2
    # Divide by `rotation` to enter the frame in which the head is upright.
    angle = math.atan2(-ay, by)
    rotation = complex(math.cos(angle), math.sin(angle))
    scale = math.hypot(ax, ay, az)
    offset /= rotation * scale
    backward = complex(az, bz) / (rotation * scale)
    height, horizontal_depth, vertical_depth = get_eyeball_center(markup)
    center = complex(horizontal_depth * backward.real, vertical_depth * backward.imag - height)
    direction = rotation * (offset - center) / EYEBALL_RADIUS
    direction /= max(abs(direction), 1)
    forward = math.sqrt(max(1 - abs(direction) ** 2, 0))
    yaw = math.atan2(-direction.real, math.hypot(direction.imag, forward))
    return Gaze(math.degrees(yaw), math.degrees(math.atan2(-direction.imag, forward)))
