import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk.geometry import Similarity, Template, flip_landmarks
from facealign_sdk.markup import IBUG68
from training.datasets.balancing import compute_expression_weights, compute_rarity_weights
from training.datasets.labels import DataError, FaceAnnotation
from training.datasets.shapes import compute_mean_shape, fill_unlabeled_points, impute_landmarks


def test_mean_shape_is_symmetric(reference_landmarks):
    mean = compute_mean_shape([reference_landmarks], IBUG68, 120, 90)
    np.testing.assert_allclose(flip_landmarks(mean, IBUG68.mirror, 120), mean, atol=1e-3)


def test_impute_landmarks_uses_similar_shapes(reference_landmarks):
    expected = Similarity(2 + 1j, 30).apply(reference_landmarks)
    points = expected.copy()
    points[:9] = np.nan
    examples = [reference_landmarks] * 20
    (face,) = impute_landmarks([FaceAnnotation("", "", points)], examples, IBUG68)
    np.testing.assert_allclose(face.points, expected, atol=0.01)
    assert face.weights[0] < face.weights[9] == 1


@given(st.integers(0, 2**32))
def test_fill_unlabeled_points_recovers_rigid_shape_without_complete_face(
    reference_landmarks, seed
):
    rng = np.random.default_rng(seed)
    factors = rng.uniform(0.5, 2, 12) * np.exp(1j * rng.uniform(-3, 3, 12))
    expected = np.array([Similarity(complex(f), 50).apply(reference_landmarks) for f in factors])
    is_labeled = rng.random((12, 68)) < 0.6
    is_labeled[np.arange(68) % 12, np.arange(68)] = True
    shapes = np.where(is_labeled[..., None], expected, np.nan)
    faces = fill_unlabeled_points([FaceAnnotation("", "", shape) for shape in shapes])
    np.testing.assert_allclose([face.points for face in faces], expected, atol=0.05)
    np.testing.assert_array_equal([face.weights for face in faces], is_labeled)


def test_fill_unlabeled_points_rejects_point_without_any_label(reference_landmarks):
    points = reference_landmarks.copy()
    points[7] = np.nan
    with pytest.raises(DataError, match=r"points \[7\]"):
        fill_unlabeled_points([FaceAnnotation("", "", points)])


def test_rarity_weights_grow_with_shape_distance(reference_landmarks):
    shapes = np.float32([reference_landmarks * (width, 1) for width in (0.99, 0.9, 0.4)])
    assert compute_rarity_weights(shapes, Template(reference_landmarks)).tolist() == [1, 3, 12]


def test_expression_weights_favor_winks_over_closed_eyes(reference_landmarks):
    upper, lower = np.transpose(IBUG68.lids)
    shapes = np.float32([reference_landmarks] * 3)
    shapes[1, upper] = shapes[1, lower]
    shapes[2, upper[:2]] = shapes[2, lower[:2]]
    assert compute_expression_weights(shapes).tolist() == [1, 3, 28]
