import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk.io.ranges import scale_to_uint8


@given(
    st.sampled_from([(np.uint16, 1023), (np.uint16, 4095), (np.float32, 1), (np.float64, 255)]),
    st.integers(0, 2**32),
    st.integers(1, 300),
)
def test_scale_ignores_outliers(sample_image, value_range, seed, outlier_count):
    dtype, max_value = value_range
    array = (sample_image * (max_value / 255)).astype(dtype)
    rng = np.random.default_rng(seed)
    indices = rng.integers(array.size, size=outlier_count)
    array.flat[indices] = rng.uniform(1.5 * max_value, 65535, outlier_count)
    errors = np.abs(scale_to_uint8(array).astype(int) - sample_image)
    errors.flat[indices] = 0
    assert errors.max() <= 1


def test_scale_keeps_small_subject_on_black_canvas(sample_image):
    canvas = np.zeros((1500, 2000, 3), np.uint16)
    canvas[:60, :60] = sample_image[100:160, 200:260].astype(np.uint16) * 257
    np.testing.assert_array_equal(scale_to_uint8(canvas), canvas // 257)


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_scale_keeps_dark_8_bit_values(sample_image, dtype):
    dark_image = sample_image // 16
    np.testing.assert_array_equal(scale_to_uint8(dark_image.astype(dtype)), dark_image)


@pytest.mark.parametrize(("value", "expected"), [(0, 0), (128 * 257, 128), (65535, 255)])
def test_scale_keeps_brightness_of_flat_image(value, expected):
    assert (scale_to_uint8(np.full((4, 4, 1), value, np.uint16)) == expected).all()


def test_scale_stretches_narrow_band(sample_image):
    actual = scale_to_uint8(7000 + sample_image.astype(np.uint16) * 8)
    assert (actual.min(), actual.max()) == (0, 255)
    assert np.corrcoef(actual.ravel(), sample_image.ravel())[0, 1] > 0.999
