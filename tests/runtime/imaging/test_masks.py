from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from facealign_sdk import Face, FaceAlignError, Pose, create_mask
from facealign_sdk.geometry import compute_bounding_box

SHAPE = (300, 400, 3)


def sample_mask(mask, points):
    x, y = np.rint(points).astype(int).T
    return mask[y, x]


def hide_landmarks(face, indices):
    return replace(face, visible=~np.isin(np.arange(68), indices))


def test_face_mask_covers_features_and_fades_at_jaw(reference_face):
    mask = create_mask(reference_face, SHAPE)
    assert (mask.shape, mask.dtype) == (SHAPE[:2], np.float32)
    assert sample_mask(mask, reference_face.landmarks[27:]) == pytest.approx(1)
    assert sample_mask(mask, reference_face.landmarks[18:26]).min() > 0.95
    assert sample_mask(mask, reference_face.landmarks[2:15]) == pytest.approx(0.5, abs=0.25)
    assert mask[190:].max() == mask[:, :165].max() == 0
    assert np.abs(np.diff(mask)).max() < 0.2


@pytest.mark.parametrize("region", ["outer_lips", "nose"])
def test_region_mask_has_area_of_its_hull(reference_face, region):
    points = reference_face.region(region)
    mask = create_mask(reference_face, SHAPE, region, feather=0)
    assert mask.sum() == pytest.approx(ConvexHull(points).volume, rel=0.06)
    assert sample_mask(mask, points.mean(0)) == 1


def test_mask_of_narrow_region_reaches_one(reference_face):
    assert create_mask(reference_face, SHAPE, "left_eye", feather=0.5).max() == pytest.approx(1)


def test_head_mask_covers_hair(reference_face, face):
    hair_points = [(225, 25), (165, 70), (285, 70)]  # read from the image
    for source in (reference_face, face):
        assert sample_mask(create_mask(source, SHAPE, "head"), hair_points).min() > 0.5


def test_mask_excludes_hidden_landmarks(reference_face):
    face = hide_landmarks(reference_face, range(48, 68))
    mask = create_mask(face, SHAPE)
    assert sample_mask(mask, face.landmarks[48:]).max() == 0
    assert sample_mask(mask, face.landmarks[36:48]) == pytest.approx(1)
    unoccluded_mask = create_mask(reference_face, SHAPE)
    np.testing.assert_array_equal(create_mask(face, SHAPE, include_hidden=True), unoccluded_mask)
    assert not create_mask(hide_landmarks(face, range(68)), SHAPE).any()


@pytest.mark.parametrize(("hidden_eye", "expected"), [(range(36, 42), 1), (range(42, 48), 0)])
def test_mask_ignores_far_side_of_turned_head(reference_face, hidden_eye, expected):
    matrix = np.float32([[30, 0, 52, 225], [0, 60, 0, 100], [-52, 0, 30, 0], [0, 0, 0, 1]])
    face = replace(hide_landmarks(reference_face, hidden_eye), pose=Pose(60, 0, 0, matrix))
    mask = create_mask(face, SHAPE)
    assert sample_mask(mask, face.landmarks[hidden_eye].mean(0)) == pytest.approx(expected)


@given(x=st.integers(-500, 500), y=st.integers(-500, 500))
def test_mask_translates_with_face_across_image_edges(reference_face, x, y):
    points = reference_face.landmarks + np.float32((x, y))
    expected = np.pad(create_mask(reference_face, SHAPE), 500)[500 - y :, 500 - x :][:300, :400]
    actual = create_mask(Face(points, compute_bounding_box(points)), SHAPE)
    np.testing.assert_allclose(actual, expected, atol=0.06)


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (0, 5)},
        {"shape": np.zeros(SHAPE)},
        {"region": "ear"},
        {"feather": -1},
        {"face": []},
    ],
)
def test_create_mask_rejects_invalid_argument(reference_face, options):
    with pytest.raises(FaceAlignError, match=next(iter(options))):
        create_mask(**{"face": reference_face, "shape": SHAPE} | options)
