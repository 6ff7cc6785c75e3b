import cv2
import numpy as np
import pytest

from export.mobile.resizing import resize_image


@pytest.fixture(scope="module")
def run_resize(compile_function):
    return compile_function(resize_image, np.uint8, np.float32, np.int64)


@pytest.mark.parametrize("seed", range(20))
def test_resize_equals_opencv_at_random_sizes(run_resize, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (*rng.integers(1, 500, 2), rng.choice([1, 3, 4])), np.uint8)
    size = rng.integers(1, 500, 2).tolist()
    channel_indices = range(min(image.shape[2], 3))
    actual = run_resize(image, size, channel_indices)
    expected = np.atleast_3d(cv2.resize(image, size))[..., channel_indices]
    assert actual.shape == expected.shape
    assert np.mean(actual != expected) < 1e-4  # a product has two bits more than float32


def test_resize_equals_opencv_when_halving(run_resize, sample_image):
    """OpenCV halves with another routine. 192 rows are exactly one strip."""
    image = cv2.resize(sample_image, (100, 384))
    actual = run_resize(image, (50, 192), range(3))
    np.testing.assert_array_equal(actual, cv2.resize(image, (50, 192)))
