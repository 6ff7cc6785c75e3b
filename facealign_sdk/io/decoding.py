"""Decodes image files. Pillow reads every header, and the pixels of most formats."""

import io
import os
import warnings
from contextlib import ExitStack, suppress
from functools import cache
from typing import IO, Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.arrays import convert_array
from facealign_sdk.io.orientation import Orientation

# Named, because Pillow passes some of its other formats (EPS) to external programs.
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_DEEP_MODE_PREFIXES = ("I", "F")  # more than 8 bits, which `convert` would clip
_is_single_threaded = False


def configure_decoders(max_pixel_count: int) -> None:
    """Change process-wide settings for a batch worker. The library itself never calls this."""
    global _is_single_threaded  # noqa: PLW0603
    _is_single_threaded = True
    Image.MAX_IMAGE_PIXELS = max_pixel_count // 2  # Pillow refuses an image above twice this
    warnings.filterwarnings("ignore", module=r"PIL\.")


def decode_image(source: Any, *, to_srgb: bool) -> ImageArray:
    """Return a path, encoded bytes, a binary file or a Pillow image as upright (H, W, 3) RGB.

    The result may be read-only. With `to_srgb`, an embedded ICC profile is applied.
    """
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
    elif isinstance(source, bytes | bytearray | memoryview):
        name = f"the {len(source)} bytes given"
        source = io.BytesIO(source)
    elif isinstance(source, io.TextIOBase):
        raise FaceAlignError('the file is open as text: open it with mode "rb"')
    elif isinstance(source, Image.Image) or hasattr(source, "read"):
        name = getattr(source, "filename", None) or getattr(source, "name", None) or "the image"
    else:
        raise FaceAlignError(
            "an image is an array, a path, encoded bytes, a binary file or a Pillow image,"
            f" not {type(source).__name__}"
        )
    try:
        with ExitStack() as stack:
            if isinstance(source, Image.Image):
                return _convert_image(source, None, to_srgb=to_srgb)
            if isinstance(source, str | os.PathLike):
                source = stack.enter_context(open(source, "rb"))
            file = _make_seekable(source)
            return _convert_image(stack.enter_context(_open_image(file)), file, to_srgb=to_srgb)
    except Exception as error:  # a damaged file makes the codecs raise errors of many types
        raise FaceAlignError(f"cannot read {name}: {_describe_error(error)}") from error


def _make_seekable(file: IO[bytes]) -> IO[bytes]:
    try:
        file.seek(0)
    except (AttributeError, OSError):
        return io.BytesIO(file.read())
    return file


def _read_all(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _open_image(file: IO[bytes]) -> Image.Image:
    is_iso_media = file.read(8)[4:] == b"ftyp"  # AVIF or HEIF
    if is_iso_media and _is_single_threaded:
        from PIL import AvifImagePlugin

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    try:
        return Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        if not is_iso_media:
            raise
    _register_heif_plugin()
    return Image.open(file, formats=("HEIF",))


@cache
def _register_heif_plugin() -> None:
    """Import the plugin on first use: it is slow to load, and an application may omit it."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    if _is_single_threaded:
        pillow_heif.options.DECODE_THREADS = 1


def _convert_image(image: Image.Image, file: IO[bytes] | None, *, to_srgb: bool) -> ImageArray:
    """Decode `image`. `file` is what this module opened it from, if it did."""
    array = None
    if _is_16_bit_color(image):
        array = _decode_16_bit_color(image)
    elif file is not None and image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):
        # A fifth faster than Pillow, with equal pixels. It rejects every irregularity, whereas
        # Pillow rejects only a file that it cannot complete.
        with suppress(ValueError):
            array = simplejpeg.decode_jpeg(_read_all(file))
    profile = image.info.get("icc_profile") if to_srgb else None
    if array is None:
        array = _decode_with_pillow(image, profile)
    # After decoding, since Pillow makes a TIFF upright and removes the tag as it loads.
    array = Orientation.from_exif(image.getexif().get(ExifTags.Base.Orientation)).apply(array)
    if not profile:
        return convert_array(array)
    from facealign_sdk.io.color import get_srgb_transform  # slow to import

    is_gray = Image.getmodebase(image.mode) == "L" and not image.mode.startswith("P")
    return convert_array(array, get_srgb_transform(profile, is_gray=is_gray))


def _is_16_bit_color(image: Image.Image) -> bool:
    """Whether Pillow would drop the low byte of each sample, which holds most of 10-bit data."""
    tiles = getattr(image, "tile", None)  # empty once the image is loaded
    if not tiles or image.mode not in ("RGB", "RGBA") or image.tell() != 0:
        return False
    match image.format:
        case "PNG":
            return ";16" in tiles[0].args
        case "PPM":
            return 65535 in tiles[0].args[1:2] if isinstance(tiles[0].args, tuple) else False
        case "TIFF":
            tags = image.getexif()
            is_interleaved = tags.get(ExifTags.Base.PlanarConfiguration, 1) == 1
            return is_interleaved and np.max(tags[ExifTags.Base.BitsPerSample]) == 16
    return False


def _decode_16_bit_color(image: Any) -> NDArray[Any] | None:
    contents = np.frombuffer(_read_all(image.fp), np.uint8)
    image.load()  # reports damage, which OpenCV only logs
    array = cv2.imdecode(contents, cv2.IMREAD_UNCHANGED)
    if array is None or array.ndim != 3:
        return None
    return cv2.cvtColor(array, cv2.COLOR_BGRA2RGBA if array.shape[2] == 4 else cv2.COLOR_BGR2RGB)


def _decode_with_pillow(image: Image.Image, profile: bytes | None) -> NDArray[Any]:
    """Return the stored pixels as (H, W) or (H, W, 2 to 4), with any transparency as alpha."""
    image.load()
    if image.mode.startswith(_DEEP_MODE_PREFIXES):
        array = np.asarray(image)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if (transparent_value := image.info.get("transparency")) is None:
            return array
        return np.dstack((array, np.where(array == transparent_value, 0, 255).astype(array.dtype)))
    if image.mode == "CMYK" and profile:
        from facealign_sdk.io.color import convert_cmyk  # slow to import

        image = convert_cmyk(image, profile)
    elif image.mode == "La":  # converts to no other mode
        image = image.convert("LA")
    elif image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
    elif image.mode not in ("RGB", "L"):
        image = image.convert("RGB")
    return np.asarray(image)


def _describe_error(error: Exception) -> str:
    match error:
        case FaceAlignError():
            return str(error)
        case UnidentifiedImageError():
            formats = ", ".join((*_PILLOW_FORMATS, "HEIF"))
            return f"empty, damaged or not an image (the formats are {formats})"
        case Image.DecompressionBombError():
            return f"{error} In Python, raise PIL.Image.MAX_IMAGE_PIXELS to read it."
        case ModuleNotFoundError(name="pillow_heif"):
            return "HEIC needs the package pillow-heif, which is not installed"
        case MemoryError() | cv2.error(code=cv2.Error.StsNoMem):
            return "out of memory"
        case OSError(strerror=str(reason)):
            return reason
    return f"damaged or truncated ({str(error).strip() or type(error).__name__})"
