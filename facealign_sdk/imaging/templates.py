"""Crop templates. Each returns `image_from_crop` for a crop of `size` pixels."""

from collections.abc import Callable

import numpy as np

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face
from facealign_sdk.geometry import (
    FloatArray,
    Similarity,
    Template,
    as_complex,
    make_centered_transform,
)

# InsightFace's five points, in pixels of a 112 px crop.
_ARCFACE_POINTS = (
    (38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366),
    (41.5493, 92.3655), (70.7299, 92.2041)
)  # fmt: skip
_ARCFACE_SIZE = 112
_INSIGHTFACE_WIDE_SIZE = 128  # the 112 px template, with 8 px more on each side and 16 below

# dlib's mean face without its jaw, brows and lower lip, in a square of side 1.
# fmt: off
_DLIB_X = (
    0.490127, 0.490127, 0.490127, 0.490127, 0.36688, 0.426036, 0.490127, 0.554217, 0.613373,
    0.121737, 0.187122, 0.265825, 0.334606, 0.260918, 0.182743,
    0.645647, 0.714428, 0.793132, 0.858516, 0.79751, 0.719335,
    0.254149, 0.340985, 0.428858, 0.490127, 0.551395, 0.639268, 0.726104,
    0.290379, 0.428096, 0.490127, 0.552157, 0.689874,
)
_DLIB_Y = (
    0.203352, 0.307009, 0.409805, 0.515625, 0.587326, 0.609345, 0.628106, 0.609345, 0.587326,
    0.216423, 0.178758, 0.179852, 0.231733, 0.245099, 0.244077,
    0.231733, 0.179852, 0.178758, 0.216423, 0.244077, 0.245099,
    0.780233, 0.745405, 0.727388, 0.742578, 0.727388, 0.745405, 0.780233,
    0.784792, 0.778746, 0.785343, 0.778746, 0.784792,
)
# fmt: on
_DLIB_PADDING = 0.25


def estimate_similarity(image_points: FloatArray, crop_points: FloatArray) -> Similarity:
    """Return the `image_from_crop` whose inverse best maps the (N, 2) points to each other."""
    return Template(crop_points).fit_to_landmarks(image_points)


def _fit_arcface(face: Face, size: int) -> Similarity:
    points = np.array(_ARCFACE_POINTS, np.float32) * (size / _ARCFACE_SIZE)
    return estimate_similarity(face.five_points, points)


def _fit_insightface(face: Face, size: int) -> Similarity:
    """Follow InsightFace's `estimate_norm`, which has one framing for each family of sizes."""
    if size % _ARCFACE_SIZE == 0:
        return _fit_arcface(face, size)
    if size % _INSIGHTFACE_WIDE_SIZE:
        raise FaceAlignError(
            f"size must be a multiple of {_ARCFACE_SIZE} or {_INSIGHTFACE_WIDE_SIZE} with"
            f" template='insightface', not {size}; template='arcface' takes any size"
        )
    points = np.array(_ARCFACE_POINTS, np.float32)
    points[:, 0] += (_INSIGHTFACE_WIDE_SIZE - _ARCFACE_SIZE) / 2
    return estimate_similarity(face.five_points, points * (size / _INSIGHTFACE_WIDE_SIZE))


def _fit_dlib(face: Face, size: int) -> Similarity:
    if len(face.markup.steady) != len(_DLIB_X):
        raise FaceAlignError(f"template='dlib' needs iBUG's 68 landmarks, not {len(face.markup)}")
    mean = np.array((_DLIB_X, _DLIB_Y), np.float32).T
    padded = (mean + _DLIB_PADDING) / (1 + 2 * _DLIB_PADDING)
    # dlib fits its mean face to the points, and not the points to it.
    side, corner = estimate_similarity(padded, face.landmarks[list(face.markup.steady)]).invert()
    # It spans the square between the centers of its outer pixels, in the image and in the crop.
    factor = (side - side / abs(side)) / max(size - 1, 1)
    return make_centered_transform(factor, corner + side * (0.5 + 0.5j), size)


def _fit_ffhq(face: Face, size: int) -> Similarity:
    """Fit Karras et al.'s oriented square, from the eyes and the mouth's corners."""
    left, right, _, *corners = as_complex(face.five_points).ravel().tolist()
    eyes = (left + right) / 2
    across = right - left
    down = sum(corners) / 2 - eyes
    direction = across - 1j * down
    side = direction / abs(direction) * max(4 * abs(across), 3.6 * abs(down))
    return make_centered_transform(side / size, eyes + 0.1 * down, size)


CROP_TEMPLATES: dict[str, Callable[[Face, int], Similarity]] = {
    "arcface": _fit_arcface,
    "insightface": _fit_insightface,
    "ffhq": _fit_ffhq,
    "dlib": _fit_dlib,
}
