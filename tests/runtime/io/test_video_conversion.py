from itertools import product

import av
import numpy as np

from facealign_sdk.io.video.conversion import RgbConverter

BT709 = 1
UNSPECIFIED = 2
BT2020 = 9


def make_frame(rng, width, pixel_format):
    pixels = rng.integers(256, size=(50, width, 3), dtype=np.uint8)
    return av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=pixel_format)


def test_conversion_follows_changes_of_size_format_and_color_tags():
    rng, converter = np.random.default_rng(0), RgbConverter()
    formats = "yuv420p", "rgb24", "yuv444p", "gray", "yuv420p10le", "yuvj420p", "bgra"
    for width, pixel_format, colorspace, color_range in product(
        (64, 1, 33, 854), formats, (UNSPECIFIED, BT709, BT2020), range(3)
    ):
        frame = make_frame(rng, width, pixel_format)
        frame.colorspace, frame.color_range = colorspace, color_range
        expected = frame.reformat(format="rgb24").to_ndarray()
        np.testing.assert_array_equal(converter.convert_frame(frame), expected)


def test_retained_images_are_not_overwritten_by_later_frames():
    rng, converter = np.random.default_rng(0), RgbConverter()
    frames = [make_frame(rng, 64, "yuv420p") for _ in range(10)]
    images = [converter.convert_frame(frame) for frame in frames]
    del converter
    for frame, image in zip(frames, images, strict=True):
        assert image.flags.writeable
        np.testing.assert_array_equal(image, frame.reformat(format="rgb24").to_ndarray())
