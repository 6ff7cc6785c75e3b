import cv2
import numpy as np
import pytest

from facealign_sdk import FaceAlignError, read_image


def encode_camera_frame(image, pixel_format):
    """Lay out BT.601 planes by each format's definition."""
    height, width = image.shape[:2]
    planar = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    y = planar[:height]
    u, v = planar[height:].reshape(2, height // 2, width // 2)
    packed_chroma = np.dstack((u, v)).reshape(-1, width).repeat(2, 0)
    return {
        "yuyv": np.dstack((y, packed_chroma)),
        "uyvy": np.dstack((packed_chroma, y)),
        "i420": planar,
        "yv12": np.vstack((y, np.stack((v, u)).reshape(-1, width))),
        "nv12": np.vstack((y, np.dstack((u, v)).reshape(-1, width))),
        "nv21": np.vstack((y, np.dstack((v, u)).reshape(-1, width))),
    }[pixel_format]


@pytest.mark.parametrize("pixel_format", ["yuyv", "uyvy", "i420", "yv12", "nv12", "nv21"])
def test_read_image_converts_camera_format(sample_image, pixel_format):
    actual = read_image(encode_camera_frame(sample_image, pixel_format), pixel_format=pixel_format)
    assert np.abs(actual.astype(int) - sample_image).mean() < 3


@pytest.mark.parametrize("pixel_format", ["yuyv", "uyvy"])
def test_detect_rejects_undeclared_packed_frame(aligner, sample_image, pixel_format):
    with pytest.raises(FaceAlignError, match="pixel_format"):
        aligner.detect(encode_camera_frame(sample_image, pixel_format))


@pytest.mark.parametrize(
    ("shape", "pixel_format"),
    [((6, 4), "uyvy"), ((6, 5, 2), "yuyv"), ((7, 4), "nv12"), ((6,), "i420"), ((6, 4), "rgb")],
)
def test_read_image_rejects_mismatched_camera_format(shape, pixel_format):
    with pytest.raises(FaceAlignError, match="pixel_format"):
        read_image(np.zeros(shape, np.uint8), pixel_format=pixel_format)


@pytest.mark.parametrize("channel_count", [2, 4])
@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 257), (float, 1 / 255)])
def test_read_image_blends_alpha_over_white(channel_count, dtype, gain):
    image = np.full((8, 12, channel_count), 55)
    image[..., -1] = np.repeat([0, 51, 255], 4)
    image[6:, :, :-1] = 255
    actual = read_image((image * gain).astype(dtype))
    assert actual[0, ::4, 0].tolist() == [255, 215, 55]


def test_read_image_treats_zero_channel_as_padding(sample_image):
    padded = np.dstack((sample_image, np.zeros_like(sample_image[..., 0])))
    np.testing.assert_array_equal(read_image(padded), sample_image)
