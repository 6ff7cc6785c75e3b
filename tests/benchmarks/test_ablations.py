import numpy as np
import pytest

from benchmarks.ablations import compute_errors
from facealign_sdk.markup import IBUG68


def test_compute_errors_attributes_sliding_jaw_to_tangent(reference_landmarks):
    points = reference_landmarks.copy()
    jaw = list(IBUG68.regions["jaw"])
    points[jaw] += 0.2 * np.gradient(reference_landmarks[jaw], axis=0)
    _, inner, on_jaw, across, along = compute_errors(points, reference_landmarks)
    assert on_jaw > 1
    assert (inner, across, along) == pytest.approx((0, 0, on_jaw), abs=1e-3)
