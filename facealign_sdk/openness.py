"""How far the eyes and the mouth are open.

Gaps are measured along the head's vertical axis, in units of the outer-eye distance of a frontal
view, so that yaw, pitch, roll and scale cancel. Landmarks are lists of [x, y] in image pixels:
for so few points, scalar arithmetic is several times faster than NumPy.
"""

import math
from collections.abc import Iterable, Sequence

from facealign_sdk.markup import EYE_REGIONS, MESH478, Markup
from facealign_sdk.pose import Pose

type PointList = Sequence[Sequence[float]]

SHUT_EYE_GAP = 0.015  # labels draw the lids of a shut eye slightly apart
WIDE_EYE_GAP = 0.11  # exceeded by a fifth of 300-W's training faces
MESH_EYE_GAP_RANGE = (0.02, 0.095)  # the 2nd and 80th percentile of `mesh`'s gaps on FairFace
WIDE_MOUTH_GAP = 0.4  # a yawn; a broad smile is about 0.2
MIN_FORESHORTENING = 0.5  # the cosine of the largest pitch that is compensated


def get_eye_gap_range(markup: Markup) -> tuple[float, float]:
    """Return the gaps between the lids, in outer-eye distances, at an openness of 0 and of 1."""
    return MESH_EYE_GAP_RANGE if markup == MESH478 else (SHUT_EYE_GAP, WIDE_EYE_GAP)


def compute_eye_openness(
    points: PointList, markup: Markup, pose: Pose | None
) -> list[float] | None:
    """Return the openness of the right and the left eye, or None if `markup` defines no lids."""
    eyes = [markup.regions.get(name, ()) for name in EYE_REGIONS]
    lids = [[pair for pair in markup.lids if pair[0] in eye] for eye in eyes]
    if not all(lids) or (axis := _compute_gap_axis(points, markup, pose)) is None:
        return None
    gaps = [_compute_mean_gap(points, pairs, axis) for pairs in lids]
    shut_gap, wide_gap = get_eye_gap_range(markup)
    return [max(gap - shut_gap, 0.0) / (wide_gap - shut_gap) for gap in gaps]


def compute_mouth_openness(points: PointList, markup: Markup, pose: Pose | None) -> float | None:
    """Return the openness of the inner lips, or None if `markup` defines no lips."""
    if not markup.lips or (axis := _compute_gap_axis(points, markup, pose)) is None:
        return None
    return max(_compute_mean_gap(points, markup.lips, axis), 0.0) / WIDE_MOUTH_GAP


def _compute_gap_axis(
    points: PointList, markup: Markup, pose: Pose | None
) -> tuple[float, float] | None:
    """Return the vector whose dot product with a gap in pixels is that gap in eye distances.

    Without a `pose`, the face is taken to be frontal. None means that the face has no scale.
    """
    if pose is not None:
        (ax, x, az, _), (_, y, _, _), _, _ = pose.matrix.tolist()
        scale = math.hypot(ax, x, az)
    elif markup.outer_eye_corners:
        right, left = (points[index] for index in markup.outer_eye_corners)
        x = right[1] - left[1]
        y = left[0] - right[0]
        scale = math.hypot(x, y)
    else:
        return None
    length = math.hypot(x, y)
    if not length:
        return None
    divisor = length * max(length, MIN_FORESHORTENING * scale)
    return x / divisor, y / divisor


def _compute_mean_gap(
    points: PointList, pairs: Sequence[Iterable[int]], axis: tuple[float, float]
) -> float:
    """Return the mean signed gap along `axis` of (upper, lower) index pairs."""
    total = 0.0
    for upper, lower in pairs:
        total += (points[lower][0] - points[upper][0]) * axis[0]
        total += (points[lower][1] - points[upper][1]) * axis[1]
    return total / len(pairs)
