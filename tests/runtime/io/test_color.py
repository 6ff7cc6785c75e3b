import numpy as np
import pytest
from PIL import ImageCms

from facealign_sdk import read_image
from tests.runtime.io.media import (
    convert_to_display_p3,
    encode_with_pillow,
    make_display_p3_profile,
)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_read_image_converts_display_p3_to_srgb(format_name):
    expected = np.full((16, 16, 3), (224, 150, 110), np.uint8)
    stored = convert_to_display_p3(expected)
    contents = encode_with_pillow(stored, format_name, icc_profile=make_display_p3_profile())
    assert np.abs(stored.astype(int) - expected).max() >= 9
    assert np.abs(read_image(contents).astype(int) - expected).max() <= 3


@pytest.mark.parametrize(
    "profile",
    [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"damaged"],
    ids=["srgb", "damaged"],
)
def test_read_image_keeps_values_for_srgb_or_damaged_profile(sample_image, profile):
    contents = encode_with_pillow(sample_image, "PNG", icc_profile=profile)
    np.testing.assert_array_equal(read_image(contents), sample_image)
