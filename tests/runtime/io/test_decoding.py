import io
import struct
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from facealign_sdk import FaceAlignError, read_image
from facealign_sdk.io import decoding
from tests.runtime.io.media import DATA_DIRECTORY, encode_with_opencv, encode_with_pillow


def encode_16_bit_tiff(image, orientation):
    height, width = image.shape[:2]
    pixel_offset = 128
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2, 273: pixel_offset}
    tags |= {274: orientation, 277: 3, 279: image.nbytes}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries
    return header.ljust(pixel_offset, b"\0") + image.astype("<u2").tobytes()


@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "JPEG", "WEBP", "AVIF", "16-bit TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_image_applies_exif_orientation(sample_image, format_name, orientation):
    stored = Image.fromarray(sample_image[90:170, 180:280])
    exif = stored.getexif()
    exif[0x0112] = orientation
    if format_name == "16-bit TIFF":
        contents = encode_16_bit_tiff(np.asarray(stored, np.uint16) * 4, orientation)
    else:
        contents = encode_with_pillow(stored, format_name, exif=exif.tobytes())
    stored.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(stored), float)
    for source in (contents, Image.open(io.BytesIO(contents))):
        assert np.abs(read_image(source) - expected).mean() < 6


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
@pytest.mark.parametrize("gain", [4, 257])
def test_read_image_keeps_low_bits_of_16_bit_color(sample_image, suffix, gain):
    contents = encode_with_opencv(sample_image.astype(np.uint16) * gain, suffix)
    assert np.abs(read_image(contents).astype(int) - sample_image).max() <= 1


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "I;16"])
def test_read_image_hides_transparent_color_key(mode):
    image = Image.fromarray(np.array([[9, 0]], np.uint8)).convert(mode)
    contents = encode_with_pillow(image, "PNG", transparency=image.getpixel((0, 0)))
    assert read_image(contents)[0, :2, 0].tolist() == [255, 0]


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_read_image_matches_pillow_for_jpeg(sample_image, subsampling):
    contents = encode_with_pillow(sample_image[:99, :101], "JPEG", subsampling=subsampling)
    np.testing.assert_array_equal(read_image(contents), Image.open(io.BytesIO(contents)))


def test_read_image_accepts_jpeg_with_extraneous_bytes(sample_image):
    contents = encode_with_pillow(sample_image, "JPEG")
    irregular_contents = contents.replace(b"\xff\xda", b"\0\0\0\xff\xda", 1)
    np.testing.assert_array_equal(read_image(irregular_contents), read_image(contents))


def test_read_image_accepts_any_file_name(sample_image, tmp_path):
    path = tmp_path / "фото 顔.JPG"
    path.write_bytes(encode_with_pillow(sample_image, "PNG"))
    np.testing.assert_array_equal(read_image(path), sample_image)
    np.testing.assert_array_equal(read_image(str(path)), sample_image)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"]), st.floats(0, 0.95))
def test_read_image_rejects_truncated_file(sample_image, format_name, fraction):
    contents = encode_with_pillow(sample_image[:64, :64], format_name)
    with pytest.raises(FaceAlignError, match="damaged"):
        read_image(contents[: int(len(contents) * fraction)])


def test_read_image_rejects_huge_file_from_header():
    contents = bytearray(encode_with_pillow(Image.new("L", (1, 1)), "PNG"))
    contents[16:24] = struct.pack(">II", 30_000, 30_000)
    contents[29:33] = struct.pack(">I", zlib.crc32(contents[12:29]))
    with pytest.raises(FaceAlignError, match="MAX_IMAGE_PIXELS"):
        read_image(contents)


def test_read_image_names_missing_heif_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    decoding._register_heif_plugin.cache_clear()
    with pytest.raises(FaceAlignError, match="needs the package pillow-heif"):
        read_image(DATA_DIRECTORY / "astronaut-sideways.heic")
