"""Converts arrays of any shape, type and camera format to (H, W, 3) uint8."""

from collections.abc import Callable
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.ranges import scale_alpha_to_uint8, scale_to_uint8
from facealign_sdk.validation import validate_choice

type ColorTransform = Callable[[ImageArray], ImageArray]

_PACKED_FORMATS = {"yuyv": cv2.COLOR_YUV2RGB_YUY2, "uyvy": cv2.COLOR_YUV2RGB_UYVY}
_PLANAR_FORMATS = {
    "i420": cv2.COLOR_YUV2RGB_I420,
    "yv12": cv2.COLOR_YUV2RGB_YV12,
    "nv12": cv2.COLOR_YUV2RGB_NV12,
    "nv21": cv2.COLOR_YUV2RGB_NV21,
}
_MIN_SATURATED_ALPHA_FRACTION = 0.5  # of an alpha channel's pixels that are opaque or transparent


def convert_array(array: NDArray[Any], transform: ColorTransform | None = None) -> ImageArray:
    """Return an (H, W) or (H, W, 1 to 4) array as (H, W, 3) uint8, which may be `array` itself.

    `transform` converts the (H, W, 3) colors before an alpha channel blends them over white.
    """
    channel_count = _count_channels(array.shape)
    alpha = None
    if array.dtype != np.uint8:
        colors = scale_to_uint8(np.atleast_3d(array)[..., : 3 if channel_count > 2 else 1])
        image = convert_array(colors)
        if channel_count in (2, 4):
            alpha = scale_alpha_to_uint8(array[..., -1])
    elif channel_count == 3:
        image = array
    elif channel_count == 4:
        image = cast("ImageArray", cv2.cvtColor(array, cv2.COLOR_RGBA2RGB))
        alpha = cast("ImageArray", cv2.extractChannel(array, 3))
    else:
        image = cast("ImageArray", cv2.cvtColor(np.atleast_3d(array)[..., 0], cv2.COLOR_GRAY2RGB))
        if channel_count == 2:
            alpha = array[..., 1]
    if transform is not None:
        image = transform(image)
    return image if alpha is None else _blend_over_white(image, alpha)


def _count_channels(shape: tuple[int, ...]) -> int:
    if 0 in shape:
        raise FaceAlignError(f"the image is empty: its shape is {shape}")
    if len(shape) == 2:
        return 1
    if len(shape) == 3 and shape[2] <= 4:
        return shape[2]
    hint = ""
    if len(shape) == 3 and shape[0] <= 4:
        hint = ": it looks channels-first, so pass numpy.moveaxis(numpy.asarray(image), 0, 2)"
    elif len(shape) == 1:
        hint = ": pass an encoded file as bytes"
    raise FaceAlignError(f"an image has shape (H, W) or (H, W, 1 to 4), not {shape}{hint}")


def _blend_over_white(image: ImageArray, alpha: ImageArray) -> ImageArray:
    if alpha.min() == 255 or not alpha.any():  # a channel of zeros is padding, as in BGRX
        return image
    weights = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    return cast("ImageArray", cv2.bitwise_not(cv2.multiply(~image, weights, scale=1 / 255)))


def reject_packed_yuv(array: NDArray[Any]) -> None:
    """Raise `FaceAlignError` for an (H, W, 2) uint8 array whose second channel is no alpha."""
    if array.dtype != np.uint8 or array.shape[2:] != (2,) or not array.size:
        return
    counts = np.bincount(array[::4, ::3, 1].ravel(), minlength=256)
    is_constant = np.count_nonzero(counts) == 1
    if not is_constant and counts[0] + counts[255] < _MIN_SATURATED_ALPHA_FRACTION * counts.sum():
        raise FaceAlignError(
            f"an image of shape {array.shape} is gray with alpha, but this one looks like packed"
            ' YUV: pass read_image(frame, pixel_format="uyvy") or "yuyv"'
        )


def convert_camera_frame(frame: NDArray[Any], pixel_format: str) -> ImageArray:
    """Convert a limited-range BT.601 YUV frame to a new (H, W, 3) RGB image."""
    conversions = _PACKED_FORMATS | _PLANAR_FORMATS
    validate_choice("pixel_format", pixel_format, conversions)
    shape = frame.shape
    if pixel_format in _PACKED_FORMATS:
        expected_shape = "(H, W, 2) with an even W"
        is_valid = shape[2:] == (2,)
    else:
        expected_shape = "(1.5 H, W) with an even H and W"
        is_valid = len(shape) == 2 and shape[0] % 3 == 0
    if not is_valid or shape[1] % 2 or not frame.size or frame.dtype != np.uint8:
        raise FaceAlignError(
            f"pixel_format={pixel_format!r} takes a uint8 array of shape {expected_shape},"
            f" not {frame.dtype} of shape {shape}"
        )
    return cast("ImageArray", cv2.cvtColor(frame, conversions[pixel_format]))
