"""Builds the image and video files that the tests read."""

import io
import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageCms

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
TONE_FREQUENCY = 440


def encode_with_pillow(image, format_name, **options):
    buffer = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(buffer, format_name, **options)
    return buffer.getvalue()


def encode_with_opencv(image, suffix):
    """Encode a gray or RGB image. Unlike Pillow, OpenCV writes 16-bit color."""
    return cv2.imencode(suffix, image if image.ndim == 2 else image[..., ::-1])[1].tobytes()


def make_display_p3_profile():
    """Return sRGB's profile with the D50-adapted primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, values in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in values))
    return bytes(profile)


def convert_to_display_p3(image):
    """Convert sRGB values by the standards' formulas, independently of any color library."""
    values = image / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    linear = linear @ np.array([[0.8225, 0.0332, 0.0171], [0.1775, 0.9668, 0.0724], [0, 0, 0.9105]])
    values = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(values * 255).astype(np.uint8)


def write_video(
    path,
    images,
    timestamps=None,
    *,
    codec="libx264",
    audio_codec=None,
    audio_span=None,
    display_rotation=None,
    b_frame_count=2,
    options=None,
):
    """Write RGB `images`, by default at 25 frames a second.

    The audio is a tone during `audio_span`, a start and an end in seconds.
    """
    timestamps = np.arange(len(images)) / 25 if timestamps is None else timestamps
    with av.open(Path(path), "w", container_options=options) as container:
        codec_options = {
            "libx264": {"crf": "12", "bf": str(b_frame_count)},
            "libvpx-vp9": {"deadline": "realtime"},
        }
        stream = container.add_stream(codec, 25, codec_options.get(codec))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = "yuv420p"
        if codec != "mpeg4":
            stream.cctx.time_base = Fraction(1, 1000)
        if display_rotation:
            stream.set_display_rotation(*display_rotation)
        if audio_codec:
            _write_tone(container, audio_codec, *(audio_span or (0, timestamps[-1] + 1 / 25)))
        for image, timestamp in zip(images, timestamps, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.time_base = Fraction(1, 1000)
            frame.pts = round(timestamp * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def _write_tone(container, codec, start, end):
    sample_rate = 48_000
    stream = container.add_stream(codec, sample_rate)
    stream.cctx.layout = "mono"
    times = np.arange(round((end - start) * sample_rate)) / sample_rate
    samples = (0.5 * np.sin(2 * np.pi * TONE_FREQUENCY * times)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = sample_rate
    frame.time_base = Fraction(1, sample_rate)
    frame.pts = round(start * sample_rate)
    container.mux(stream.encode(frame) + stream.encode(None))
