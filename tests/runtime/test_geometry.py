import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk.geometry import (
    Similarity,
    Template,
    compute_bounding_box,
    compute_box_size,
    rescale_points,
    warp_crop,
)
from facealign_sdk.markup import IBUG68

similarities = st.builds(
    Similarity,
    st.builds(cmath.rect, st.floats(0.2, 5), st.floats(-3.14, 3.14)),
    st.complex_numbers(max_magnitude=500),
)
shapes = st.integers(0, 1000).map(
    lambda seed: np.random.default_rng(seed).uniform(0, 100, (68, 2)).astype(np.float32)
)


@given(shapes, similarities)
def test_fit_to_landmarks_recovers_transform(shape, transform):
    actual = Template(shape).fit_to_landmarks(transform.apply(shape))
    assert actual.factor == pytest.approx(transform.factor, abs=1e-4)
    assert actual.shift == pytest.approx(transform.shift, abs=1e-2)


@given(shapes, similarities, similarities)
def test_invert_compose_and_matrix_agree(shape, first, second):
    transformed = first.apply(shape)
    np.testing.assert_allclose(first.invert().apply(transformed), shape, atol=1e-2)
    np.testing.assert_allclose(
        second.compose(first).apply(shape), second.apply(transformed), atol=1e-2
    )
    np.testing.assert_allclose(
        cv2.transform(shape[None], first.to_matrix())[0], transformed, atol=1e-2
    )


@given(shapes, similarities, similarities)
def test_rms_displacement_matches_direct_computation(shape, first, second):
    transformed = first.apply(shape)
    expected = np.sqrt(((transformed - second.apply(shape)) ** 2).sum(1).mean())
    size = abs(first.factor) * compute_box_size(compute_bounding_box(shape))
    assert Template(shape).compute_rms_displacement(first, second) == pytest.approx(
        expected / size, abs=1e-3
    )


@given(shapes, st.floats(-100, 100), st.floats(1, 300))
def test_fit_to_box_matches_size_and_center(shape, corner, side):
    box = corner, corner, corner + side, corner + 2 * side
    transformed = compute_bounding_box(Template(shape).fit_to_box(box).apply(shape))
    assert compute_box_size(transformed) == pytest.approx(compute_box_size(box), rel=1e-3)
    np.testing.assert_allclose(
        transformed[:2] + transformed[2:], np.add(box[:2], box[2:]), atol=1e-2
    )


@given(st.floats(0.5, 7), st.floats(-3.14, 3.14), st.integers(0, 2))
def test_warp_crop_maps_spot_to_expected_position(scale, angle, halvings):
    y, x = np.mgrid[:400, :400]
    spot = 255 * np.exp(-((x - 200) ** 2 + (y - 190) ** 2) / (2 * (2 * scale) ** 2))
    factor = cmath.rect(scale, angle)
    crop = warp_crop(
        spot.astype(np.uint8), Similarity(factor, 200 + 190j - factor * (14 + 17j)), 30, halvings
    )
    moments = cv2.moments(crop)
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
        (14, 17), abs=0.1
    )


def test_rescale_points_preserves_image_edges():
    edges = np.array([[-0.5, -0.5], [99.5, 49.5]], np.float32)
    np.testing.assert_allclose(
        rescale_points(edges, (100, 50), (30, 20)), [[-0.5, -0.5], [29.5, 19.5]], atol=1e-5
    )


def test_mirror_is_involution_that_swaps_eyes():
    mirror = np.array(IBUG68.mirror)
    assert mirror[mirror].tolist() == list(range(68))
    assert set(mirror[list(IBUG68.regions["left_eye"])]) == set(IBUG68.regions["right_eye"])
