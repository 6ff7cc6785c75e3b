import io
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from facealign_sdk import FaceAlignError, align_crop, draw, read_image
from facealign_sdk.io.images import prepare_input_image
from tests.runtime.io.media import DATA_DIRECTORY, encode_with_opencv, encode_with_pillow


def to_gray(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def to_uint16(image, gain):
    return image.astype(np.uint16) * gain


def set_values(image, index, value):
    image[index] = value
    return image


class ArrayWrapper:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


CONVERSIONS = {
    "reversed view": lambda image: image[..., ::-1],
    "fortran order": np.asfortranarray,
    "padding channel": lambda image: np.dstack((image, np.zeros_like(image[..., 0]))),
    "reversed view of four channels": lambda image: np.dstack((image, image[..., 0]))[..., 2::-1],
    "gray": to_gray,
    "gray with an axis": lambda image: to_gray(image)[..., None],
    "gray with alpha": lambda image: np.array(Image.fromarray(image).convert("LA")),
    "uint16": lambda image: to_uint16(image, 257),
    "big-endian": lambda image: to_uint16(image, 257).astype(">u2"),
    "12 bits": lambda image: to_uint16(image, 16),
    "14 bits": lambda image: to_uint16(image, 64),
    "10 bits with a hot pixel": lambda image: set_values(to_uint16(image, 4), (0, 0), 60_000),
    "10 bits with a hot column": lambda image: set_values(to_uint16(image, 4), np.s_[:, 8], 60_000),
    "infrared": lambda image: 7000 + to_uint16(to_gray(image), 8),
    "infrared with a glint": lambda image: set_values(
        7000 + to_uint16(to_gray(image), 8), np.s_[:10, :10], 65535
    ),
    "temperatures": lambda image: 20 + to_gray(image) / 15,
    "int64": lambda image: image.astype(np.int64),
    "unit float": lambda image: image / 255,
    "unit float with an outlier": lambda image: set_values(image / 255, (0, 0, 0), 1.5),
    "half float": lambda image: (image / 255).astype(np.float16),
    "byte float": lambda image: image.astype(np.float32),
    "__array__": ArrayWrapper,
    "16-bit gray png": lambda image: encode_with_opencv(to_uint16(to_gray(image), 257), ".png"),
    "float tiff": lambda image: encode_with_pillow(to_gray(image) / np.float32(255), "TIFF"),
    "file object": lambda image: io.BytesIO(encode_with_pillow(image, "PNG")),
    "progressive": lambda image: encode_with_pillow(image, "JPEG", progressive=True),
    "gray jpeg": lambda image: encode_with_pillow(to_gray(image), "JPEG"),
    "cmyk jpeg": lambda image: encode_with_pillow(Image.fromarray(image).convert("CMYK"), "JPEG"),
    **{
        name: lambda image, name=name: encode_with_pillow(image, name)
        for name in ("WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
    },
    **{
        mode: lambda image, mode=mode: Image.fromarray(image).convert(mode)
        for mode in ("RGBA", "RGBX", "P", "L", "LA", "I", "F", "CMYK", "YCbCr", "HSV", "LAB")
    },
    "RGBa": lambda image: Image.fromarray(image).convert("RGBA").convert("RGBa"),
    "La": lambda image: Image.fromarray(image).convert("LA").convert("La"),
    "heic": lambda _: DATA_DIRECTORY / "astronaut-sideways.heic",
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_detect_gives_same_landmarks_for_every_input_type(aligner, sample_image, face, name):
    (actual,) = aligner.detect(CONVERSIONS[name](sample_image))
    assert np.linalg.norm(actual.landmarks - face.landmarks, axis=1).mean() < 1


def test_read_image_accepts_torch_tensor(sample_image):
    import torch

    tensor = torch.tensor(sample_image)
    np.testing.assert_array_equal(read_image(tensor), sample_image)
    with pytest.raises(FaceAlignError, match="detach"):
        read_image(tensor.float().requires_grad_())


def test_read_image_returns_writable_copy(sample_image):
    assert not np.shares_memory(read_image(sample_image), sample_image)
    assert not np.shares_memory(read_image(ArrayWrapper(sample_image)), sample_image)
    assert read_image(encode_with_pillow(sample_image, "PNG")).flags.writeable


def test_prepare_input_image_does_not_copy_uint8(sample_image):
    assert prepare_input_image(sample_image) is sample_image
    assert np.shares_memory(prepare_input_image(sample_image[5:, 5:, ::-1]), sample_image)


def test_outputs_hide_transparent_pixels(sample_image, face):
    alpha = np.full(sample_image.shape[:2], 255, np.uint8)
    alpha[30:250, 120:330] = 0
    contents = encode_with_pillow(np.dstack((sample_image, alpha)), "PNG")
    assert (draw(contents, [])[alpha == 0] == 255).all()
    assert (align_crop(contents, face)[0] == 255).all()


def test_detect_imports_no_codec_for_array():
    code = (
        "import sys, numpy, facealign_sdk;"
        "facealign_sdk.Aligner().detect(numpy.zeros((64, 64), 'u2'));"
        "print(*{'av', 'PIL', 'pillow_heif', 'simplejpeg'} & sys.modules.keys())"
    )
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b""


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "cv2.imread"),
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        ("no/such.jpg", "no/such.jpg: No such file"),
        (".", "directory"),
        (io.StringIO("x"), '"rb"'),
        ([[1, 2]], "not list"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        (np.zeros((3, 90, 90), np.uint8), "channels-first"),
        (np.zeros((2, 90, 90, 3), np.uint8), "shape"),
        (np.linspace(-1, 1, 81).reshape(9, 9), "normalization"),
        (np.linspace(-2.1, 2.6, 81).reshape(9, 9), "normalization"),
        (np.zeros((9, 9), complex), "complex"),
    ],
)
def test_detect_rejects_invalid_image(aligner, image, message):
    with pytest.raises(FaceAlignError, match=message):
        aligner.detect(image)
