"""Converts colors from an embedded ICC profile to sRGB, as an image viewer does."""

import io
from functools import lru_cache, partial

import numpy as np
from PIL import Image, ImageCms

from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.arrays import ColorTransform

_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_PROBE_LEVELS = np.linspace(0, 255, 9).astype(np.uint8)


@lru_cache(maxsize=16)
def _build_transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return None for a damaged profile, which viewers ignore, and for one equal to sRGB."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODES[source.profile.xcolor_space]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, KeyError, ValueError, ImageCms.PyCMSError):
        return None
    if mode != "RGB":
        return transform
    probe = np.stack(np.meshgrid(*[_PROBE_LEVELS] * 3), -1).reshape(1, -1, 3)
    difference = _apply_transform(transform, probe).astype(int) - probe
    return transform if np.abs(difference).max() > 1 else None


def _apply_transform(transform: ImageCms.ImageCmsTransform, image: ImageArray) -> ImageArray:
    source = image[..., 0] if transform.input_mode == "L" else image
    return np.asarray(transform.apply(Image.fromarray(source)))


def get_srgb_transform(profile: bytes, *, is_gray: bool) -> ColorTransform | None:
    """Return the conversion of an (H, W, 3) image with `profile`, or None if none applies."""
    transform = _build_transform(profile)
    if transform is None or transform.input_mode != ("L" if is_gray else "RGB"):
        return None
    return partial(_apply_transform, transform)


def convert_cmyk(image: Image.Image, profile: bytes) -> Image.Image:
    """Convert a CMYK image to RGB, through `profile` if that is a valid CMYK profile."""
    transform = _build_transform(profile)
    if transform is None or transform.input_mode != "CMYK":
        return image.convert("RGB")
    return transform.apply(image)
