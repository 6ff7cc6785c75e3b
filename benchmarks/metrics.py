"""Scoring functions. Landmarks are (N, 2) arrays in pixels; an unlabeled point is NaN."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from facealign_sdk import Face
from facealign_sdk.geometry import (
    FloatArray,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)
from facealign_sdk.markup import IBUG68

FAILURE_NME_THRESHOLD = 10  # percent; also the upper limit of the cumulative error curve
MATCH_NME_THRESHOLD = 25  # percent of the face's size


def compute_mean_percent(fractions: Iterable[float | np.generic]) -> float:
    return 100 * float(np.mean(list(fractions)))


def compute_distances(points: FloatArray, other_points: FloatArray) -> FloatArray:
    """Return the (...,) Euclidean distances between two (..., 2) arrays."""
    return np.asarray(np.linalg.norm(points - other_points, axis=-1))


def compute_labeled_box(labels: FloatArray) -> FloatArray:
    """Return the (4,) bounding box of the labeled points."""
    return compute_bounding_box(labels[~np.isnan(labels[:, 0])])


def compute_inter_ocular_distance(labels: FloatArray) -> float:
    return float(compute_distances(*labels[list(IBUG68.outer_eye_corners)]))


def compute_inter_pupil_distance(labels: FloatArray) -> float:
    centers = (labels[list(IBUG68.regions[eye])].mean(0) for eye in ("left_eye", "right_eye"))
    return float(compute_distances(*centers))


def compute_box_diagonal(labels: FloatArray) -> float:
    return float(compute_distances(*compute_labeled_box(labels).reshape(2, 2)))


NME_NORMALIZERS = {
    "inter_ocular": compute_inter_ocular_distance,
    "inter_pupil": compute_inter_pupil_distance,
    "box_diagonal": compute_box_diagonal,
}


def compute_nme(points: FloatArray, labels: FloatArray, unit: str = "inter_ocular") -> float:
    """Return the mean point error in percent of `unit`, a key of `NME_NORMALIZERS`."""
    return 100 * float(compute_distances(points, labels).mean()) / NME_NORMALIZERS[unit](labels)


def compute_box_nme(points: FloatArray, labels: FloatArray) -> float:
    """Return the mean error of the labeled points, in percent of the size of their box."""
    error = compute_distances(points, labels)[~np.isnan(labels[:, 0])].mean()
    return 100 * float(error) / compute_box_size(compute_labeled_box(labels))


def compute_curve_auc(errors: ArrayLike) -> float:
    """Return the area, from 0 to 1, under the cumulative curve of NMEs."""
    return float(np.maximum(1 - np.asarray(errors) / FAILURE_NME_THRESHOLD, 0).mean())


def compute_failure_rate(errors: ArrayLike) -> float:
    return compute_mean_percent(np.asarray(errors) > FAILURE_NME_THRESHOLD)


def match_face(faces: Sequence[Face], labels: FloatArray) -> Face | None:
    """Return the face nearest to `labels`, if its error is under `MATCH_NME_THRESHOLD`."""
    errors = [compute_box_nme(face.landmarks, labels) for face in faces]
    if errors and min(errors) < MATCH_NME_THRESHOLD:
        return faces[int(np.argmin(errors))]
    return None


def contains_point(box: Sequence[float] | FloatArray, point: complex) -> bool:
    x1, y1, x2, y2 = box
    return bool(x1 < point.real < x2 and y1 < point.imag < y2)


def matches_ellipse(face: Face, ellipse: FloatArray) -> bool:
    """Return whether `face` matches an FDDB ellipse: major and minor radius, angle, x and y."""
    major_radius, minor_radius, _, x, y = ellipse.tolist()
    radius = (major_radius * minor_radius) ** 0.5
    is_near = abs(compute_box_center(face.box) - complex(x, y)) <= 0.75 * radius
    return bool(is_near and 0.8 * radius <= face.size <= 3 * radius)


def compute_eye_aspect_ratios(points: FloatArray) -> list[float]:
    """Return the mean gap between the lids over the eye's width, for the right and left eye."""
    ratios = []
    for name in ("right_eye", "left_eye"):
        eye = IBUG68.regions[name]
        gaps = [
            compute_distances(points[upper], points[lower])
            for upper, lower in IBUG68.lids
            if upper in eye
        ]
        corners = [index for index in eye if not any(index in pair for pair in IBUG68.lids)]
        ratios.append(float(np.mean(gaps) / compute_distances(*points[corners])))
    return ratios


def compute_calibration_error(probabilities: FloatArray, outcomes: ArrayLike) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    bins = np.minimum(probabilities * 10, 9).astype(int)
    residual_sums = np.bincount(bins, probabilities - np.asarray(outcomes, float))
    return float(np.abs(residual_sums).sum() / len(probabilities))
