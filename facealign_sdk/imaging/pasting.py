"""Blending an edited crop back into its image."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.imaging.masks import DEFAULT_FEATHER, apply_smoothstep, create_mask
from facealign_sdk.imaging.raster import blend_images, clip_bounds
from facealign_sdk.io.images import ImageSource, load_image, read_image
from facealign_sdk.validation import validate_number

_MAX_CONDITION_NUMBER = 1e4
_MIN_SCALE = 1e-4  # crop pixels per image pixel
_BORDER_FEATHER_RATIO = 0.5  # of `feather`, at the crop's own border, as a fraction of its side


def paste_crop(
    image: ImageSource,
    crop: ImageSource,
    matrix: ArrayLike,
    face: Face | None = None,
    *,
    region: str = "face",
    feather: float = DEFAULT_FEATHER,
) -> ImageArray:
    """Return a new (H, W, 3) uint8 image with `crop` blended in.

    Args:
        image: The image that the crop was taken from.
        crop: The edited crop, of the size and channel order that `align_crop` returned.
        matrix: (2, 3), from image pixels to crop pixels, as `align_crop` returned it.
        face: Paste only the visible parts of this face's `region`. None pastes the whole crop.
        region: As in `create_mask`.
        feather: As in `create_mask`. It also softens the crop's own border; 0 leaves hard edges.
    """
    validate_number("feather", feather, 0, 1)
    if face is None and region != "face":
        raise FaceAlignError(f"region={region!r} needs a face")
    result = read_image(image)
    face_mask = None if face is None else create_mask(face, result.shape, region, feather=feather)
    crop, crop_from_image = _shrink_to_image_scale(load_image(crop), _parse_matrix(matrix))

    height, width = crop.shape[:2]
    image_from_crop = np.linalg.inv(crop_from_image)
    corners = np.array(((0, 0), (width, 0), (0, height), (width, height))) - 0.5
    corners = corners @ image_from_crop[:2, :2].T + image_from_crop[:2, 2]
    left, top, right, bottom = clip_bounds(corners, result.shape)
    if left == right or top == bottom:
        return result
    crop_from_window = (crop_from_image @ ((1, 0, left), (0, 1, top), (0, 0, 1)))[:2]
    size = right - left, bottom - top
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(crop, crop_from_window, size, None, flags, cv2.BORDER_REPLICATE)
    border_mask = _create_border_mask(height, width, _BORDER_FEATHER_RATIO * feather)
    alpha = cast("FloatArray", cv2.warpAffine(border_mask, crop_from_window, size, None, flags))
    if face_mask is not None:
        alpha *= face_mask[top:bottom, left:right]
    window = result[top:bottom, left:right]
    window[:] = blend_images(window, cast("ImageArray", warped), alpha)
    return result


def _parse_matrix(matrix: ArrayLike) -> NDArray[np.float64]:
    """Return the (2, 3) `matrix` as a homogeneous (3, 3) one."""
    try:
        rows = np.array(matrix, np.float64)
    except (TypeError, ValueError) as error:
        raise FaceAlignError(f"matrix must be a (2, 3) array of numbers: {error}") from error
    if rows.shape != (2, 3):
        raise FaceAlignError(f"matrix must have shape (2, 3), not {rows.shape}")
    if not np.isfinite(rows).all():
        raise FaceAlignError(f"matrix must be finite, not {rows.tolist()}")
    largest, smallest = np.linalg.svdvals(rows[:, :2])
    if smallest < max(largest / _MAX_CONDITION_NUMBER, _MIN_SCALE):
        raise FaceAlignError(f"matrix must be invertible, not {rows.tolist()}")
    return np.vstack((rows, (0, 0, 1)))


def _shrink_to_image_scale(
    crop: ImageArray, crop_from_image: NDArray[np.float64]
) -> tuple[ImageArray, NDArray[np.float64]]:
    """Average down a crop that is finer than the image, which would alias, and its matrix."""
    scale = np.sqrt(abs(np.linalg.det(crop_from_image)))
    old_size = np.array(crop.shape[1::-1])
    new_size = np.ceil(old_size / scale).astype(int)
    if (new_size >= old_size).any():
        return crop, crop_from_image
    x, y = new_size / old_size
    new_from_old = np.array(((x, 0, (x - 1) / 2), (0, y, (y - 1) / 2), (0, 0, 1)))
    shrunk = cv2.resize(crop, new_size.tolist(), interpolation=cv2.INTER_AREA)
    return cast("ImageArray", shrunk), new_from_old @ crop_from_image


def _create_border_mask(height: int, width: int, feather: float) -> FloatArray:
    """Return a mask that rises from the border to 1 over `feather` times the shorter side."""
    ramp_width = max(feather * min(height, width), 0.5)
    rows, columns = (np.arange(side) + 0.5 for side in (height, width))
    return np.outer(
        apply_smoothstep(np.minimum(rows, rows[::-1]) / ramp_width),
        apply_smoothstep(np.minimum(columns, columns[::-1]) / ramp_width),
    )
