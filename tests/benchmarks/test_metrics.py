import numpy as np
import pytest

from benchmarks import metrics
from facealign_sdk import Face

SQUARE = np.array([(0, 0), (100, 0), (100, 100), (0, 100), (np.nan, np.nan)], np.float32)


def test_compute_nme_is_percent_of_outer_eye_distance(reference_landmarks):
    eye_distance = np.linalg.norm(reference_landmarks[36] - reference_landmarks[45])
    shifted = reference_landmarks + np.array((0.03, 0.04)) * eye_distance
    assert metrics.compute_nme(shifted, reference_landmarks) == pytest.approx(5)


def test_compute_box_nme_ignores_unlabeled_points():
    points = np.nan_to_num(SQUARE, nan=999) + np.float32((3, 4))
    assert metrics.compute_box_nme(points, SQUARE) == pytest.approx(5)


@pytest.mark.parametrize(("shift", "expected"), [(0.24, True), (0.26, False)])
def test_match_face_requires_error_under_quarter_of_size(reference_landmarks, shift, expected):
    face_size = np.sqrt(np.ptp(reference_landmarks, axis=0).prod())
    face = Face(reference_landmarks + np.float32((shift * face_size, 0)), np.zeros(4, np.float32))
    assert (metrics.match_face([face], reference_landmarks) is face) == expected


def test_curve_metrics_match_known_answer():
    assert metrics.compute_curve_auc([0, 5, 10, 20]) == pytest.approx(0.375)
    assert metrics.compute_failure_rate([0, 5, 10, 20]) == 25


def test_compute_calibration_error_matches_known_answer():
    assert metrics.compute_calibration_error(np.full(4, 0.95), [1, 1, 1, 0]) == pytest.approx(0.2)
