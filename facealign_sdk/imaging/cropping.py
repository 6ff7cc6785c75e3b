"""Aligned crops, as input for other models."""

import math
from collections.abc import Sequence
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face, validate_face
from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    Similarity,
    get_crop_center,
    make_centered_transform,
    warp_crop,
)
from facealign_sdk.imaging.raster import blend_images, blur_image
from facealign_sdk.imaging.templates import CROP_TEMPLATES, estimate_similarity
from facealign_sdk.io.images import ImageSource, load_image
from facealign_sdk.validation import validate_choice, validate_number

BORDER_MODES = {
    "black": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT,
}
MAX_CROP_SIZE = 8192
MARGIN_RANGE = -0.45, 10
_MAX_ALIAS_FREE_DOWNSCALE = 1.2  # of bilinear sampling

# In face sizes.
_REFLECTION_FADE_WIDTH = 0.04  # outside the image, over which the reflection becomes blurred
_REFLECTION_CELL_SIZE = 0.6


def align_crop(
    image: ImageSource,
    face: Face,
    size: int = 112,
    *,
    template: str | ArrayLike = "arcface",
    margin: float = 0,
    border: str | tuple[int, int, int] = "black",
) -> tuple[ImageArray, NDArray[np.float64]]:
    """Resample an upright crop of a face.

    Args:
        image: The image that the face was found in.
        face: A result of `detect` or `update`.
        size: The crop's side in pixels.
        template: "arcface", "insightface", "ffhq" or "dlib"; or the positions, in pixels of the
            crop, of `face.five_points` (5, 2) or of all the landmarks (N, 2).
        margin: Added on each side, as a fraction of the template's side; negative crops closer.
        border: What lies outside the image: "black", "edge", "reflect" or a color.

    Returns:
        The (size, size, 3) uint8 crop, and the (2, 3) matrix from image pixels to crop pixels.
    """
    validate_face(face)
    validate_number("size", size, 1, MAX_CROP_SIZE, integer=True)
    validate_number("margin", margin, *MARGIN_RANGE)
    border_options = _parse_border(border)
    max_halvings = int(math.log2(MAX_CROP_SIZE / size))
    try:
        if isinstance(template, str):
            validate_choice("template", template, CROP_TEMPLATES)
            image_from_template = CROP_TEMPLATES[template](face, size)
            if template == "insightface":
                max_halvings = 0  # its models were trained on crops without antialiasing
        else:
            image_from_template = _fit_custom_template(face, template, size)
        image_from_crop = image_from_template.compose(
            make_centered_transform(1 + 2 * margin, get_crop_center(size), size)
        )
        matrix = image_from_crop.invert().to_matrix()
    except ZeroDivisionError as error:
        raise FaceAlignError("the points of face or of template all coincide") from error
    image = load_image(image)
    crop = warp_crop(
        image,
        image_from_crop,
        int(size),
        max_halvings,
        max_downscale=_MAX_ALIAS_FREE_DOWNSCALE,
        **border_options,
    )
    if border == "reflect":
        crop = _blur_reflection(crop, image_from_crop, image.shape, face.size)
    return crop, matrix


def _fit_custom_template(face: Face, template: ArrayLike, size: int) -> Similarity:
    shapes = (5, 2), face.landmarks.shape
    try:
        points: FloatArray = np.array(template, np.float32)
    except (TypeError, ValueError) as error:
        raise FaceAlignError(f"template must be a name or an array of points: {error}") from error
    if points.shape not in shapes:
        raise FaceAlignError(
            f"template must have shape {shapes[0]} or {shapes[1]}, not {points.shape}"
        )
    if not np.isfinite(points).all():
        raise FaceAlignError("template must not contain NaN or infinite values")
    if np.abs(points).max() <= 1 < size:
        raise FaceAlignError(f"template must be in pixels of the crop: multiply it by size={size}")
    return estimate_similarity(face.five_points if len(points) == 5 else face.landmarks, points)


def _parse_border(border: Any) -> dict[str, Any]:
    """Return the keyword arguments of `warp_crop` for the parameter `border`."""
    if isinstance(border, tuple | list) and len(border) == 3:
        for level in border:
            validate_number("each level of border", level, 0, 255)
        return {"border_color": tuple(map(float, border))}
    validate_choice("border", border, BORDER_MODES)
    return {"border_mode": BORDER_MODES[border]}


def _blur_reflection(
    crop: ImageArray, image_from_crop: Similarity, image_shape: Sequence[int], face_size: float
) -> ImageArray:
    """Blur the part of `crop` that lies outside the image, so that it repeats no face."""
    # Ones on a grid whose outer nodes lie on the image's edges interpolate to 0 one step outside.
    extent = np.array(image_shape[1::-1])
    step_counts = np.ceil(extent / max(_REFLECTION_FADE_WIDTH * face_size, 1)).astype(int)
    grid_from_crop = Similarity(1, 0.5 + 0.5j).compose(image_from_crop).to_matrix()
    grid_from_crop *= (step_counts / extent)[:, None]
    alpha = cv2.warpAffine(
        np.ones(step_counts[::-1] + 1, np.float32),
        grid_from_crop,
        crop.shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    if alpha.min() >= 1:
        return crop
    blurred = blur_image(crop, _REFLECTION_CELL_SIZE * face_size / abs(image_from_crop.factor))
    return blend_images(blurred, crop, cast("FloatArray", alpha))
