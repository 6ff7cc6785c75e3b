"""Converts every kind of image that the SDK accepts to upright (H, W, 3) uint8."""

import os
from typing import IO, TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.arrays import convert_array, convert_camera_frame, reject_packed_yuv

if TYPE_CHECKING:
    from PIL.Image import Image


class SupportsArray(Protocol):
    """An object that NumPy converts, such as a torch tensor."""

    def __array__(self) -> NDArray[Any]: ...


type EncodedImage = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
type ImageSource = NDArray[Any] | SupportsArray | EncodedImage | Image

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".ppm", ".pgm"}
)
_UINT8 = np.dtype(np.uint8)


def read_image(image: ImageSource, *, pixel_format: str | None = None) -> ImageArray:
    """Return the image, upright, as a new (H, W, 3) uint8 array.

    A file becomes sRGB, in RGB order. An array keeps the order of its channels. Transparent
    pixels are blended over white.

    Args:
        image: An array, a path, encoded bytes, a binary file or a Pillow image.
        pixel_format: The layout of a camera's YUV array, which becomes RGB: "yuyv" or "uyvy" for
            (H, W, 2); "i420", "yv12", "nv12" or "nv21" for (1.5 H, W).
    """
    if pixel_format is not None:
        return convert_camera_frame(_to_numpy(image), pixel_format)
    loaded = load_image(image)
    if hasattr(image, "__array__"):
        return np.array(loaded, order="C")
    return np.require(loaded, requirements=("C", "W"))


def load_image(image: ImageSource, *, to_srgb: bool = True) -> ImageArray:
    """Like `read_image`, but the result may be the caller's own memory: never write to it."""
    if hasattr(image, "__array__"):
        array = _to_numpy(image)
        reject_packed_yuv(array)
        return convert_array(array)
    if image is None:
        raise FaceAlignError(
            "the image is None: cv2.imread returns that when it cannot read a file"
        )
    from facealign_sdk.io.decoding import decode_image  # an array needs no codec

    return decode_image(image, to_srgb=to_srgb)


def prepare_input_image(image: ImageSource) -> ImageArray:
    """Load an image for the networks, in a layout that OpenCV need not copy.

    The networks ignore channel order and color profiles, so the result is not for output.
    """
    if type(image) is np.ndarray and image.dtype is _UINT8:
        shape = image.shape
        if shape[2:] == (3,) and image.strides == (3 * shape[1], 3, 1) and image.size:
            return image
    array = load_image(image, to_srgb=False)
    if array.strides[2] < 0:
        array = array[..., ::-1]
    row_stride, column_stride, channel_stride = array.strides
    if (column_stride, channel_stride) == (3, 1) and row_stride >= 3 * array.shape[1]:
        return array
    return np.ascontiguousarray(array)


def _to_numpy(image: Any) -> NDArray[Any]:
    try:
        return np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:  # a tensor on a GPU, or with a gradient
        raise FaceAlignError(
            f"cannot convert {type(image).__name__} to an array: {error}"
        ) from error
