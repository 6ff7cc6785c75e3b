from random import Random

import numpy as np

from facealign_sdk.markup import IBUG68
from training.datasets.labels import FaceAnnotation
from training.datasets.patches import Patch
from training.transforms.glasses import draw_glasses
from training.transforms.winks import synthesize_wink


def test_wink_opens_exactly_one_eye(sample_image, reference_landmarks):
    upper, lower = np.transpose(IBUG68.lids)
    closed_points = reference_landmarks.copy()
    closed_points[upper] = closed_points[lower]
    closed = Patch(np.full_like(sample_image, 150), FaceAnnotation(None, "", closed_points))
    donor = Patch(sample_image, FaceAnnotation(None, "", reference_landmarks))
    image, face = synthesize_wink(closed, [donor], IBUG68, Random(0))
    is_open = (face.points[lower] - face.points[upper])[::2, 1] > 1
    pupils = reference_landmarks[36:48].reshape(2, 6, 2).mean(1).round().astype(int)
    assert is_open.sum() == 1
    np.testing.assert_array_equal(image[pupils[:, 1], pupils[:, 0], 1] < 120, is_open)


def test_glasses_change_only_eye_region(sample_image, reference_landmarks):
    patch = Patch(sample_image, FaceAnnotation(None, "", reference_landmarks))
    image, _ = draw_glasses(patch, np.random.default_rng(0))
    rows, columns = np.nonzero(np.abs(image.astype(int) - sample_image).max(2) > 10)
    assert columns.min() < reference_landmarks[36, 0] < reference_landmarks[45, 0] < columns.max()
    assert rows.min() < reference_landmarks[37, 1] < rows.max() < reference_landmarks[51, 1]
