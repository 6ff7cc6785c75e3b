"""Encodes images as files."""

import io

from facealign_sdk.geometry import ImageArray


def encode_image(image: ImageArray, extension: str) -> bytes:
    """Return an (H, W, 3) RGB image as a "png" or "jpg" file, in sRGB and without metadata."""
    from PIL import Image  # programs that pass arrays never load the codecs

    buffer = io.BytesIO()
    if extension == "png":
        Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    else:
        Image.fromarray(image).save(buffer, "JPEG", quality=95, subsampling="4:4:4")
    return buffer.getvalue()
