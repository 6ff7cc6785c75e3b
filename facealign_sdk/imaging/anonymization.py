"""Covering every head of an image."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import cast

import cv2
import numpy as np

from facealign_sdk.aligner import Aligner
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face, validate_faces
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.imaging.head_detection import HeadDetector
from facealign_sdk.imaging.outlines import compute_head_outline
from facealign_sdk.imaging.raster import average_cells, blur_image, clip_bounds, rasterize_hull
from facealign_sdk.io.images import ImageSource, read_image
from facealign_sdk.validation import validate_choice

_CELLS_PER_HEAD = 5  # leaves about three cells across the face


def _pixelate_image(image: ImageArray, cell_size: float) -> ImageArray:
    cells = average_cells(image, cell_size)
    blocks = cv2.resize(cells, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return cast("ImageArray", blocks)


METHODS: dict[str, Callable[[ImageArray, float], ImageArray]] = {
    "blur": blur_image,
    "pixelate": _pixelate_image,
    "fill": lambda image, _: np.zeros_like(image),
}


def anonymize(
    image: ImageSource,
    method: str = "blur",
    *,
    faces: Iterable[Face] | Face | None = None,
    aligner: Aligner | None = None,
) -> ImageArray:
    """Return a new (H, W, 3) uint8 image in which every head is covered.

    With neither `faces` nor `aligner`, the search has a low threshold, and includes small and
    rotated faces.

    Args:
        image: Anything that `Aligner.detect` takes.
        method: "blur", "pixelate" or "fill" (black).
        faces: Cover the heads of these faces only, without a search.
        aligner: Search with this aligner and its limits.
    """
    validate_choice("method", method, METHODS)
    if aligner is not None and not isinstance(aligner, Aligner):
        raise FaceAlignError(f"aligner must be an Aligner, not {type(aligner).__name__}")
    result = read_image(image)
    if faces is None and aligner is not None:
        faces = aligner.detect(result)
    if faces is None:
        outlines = [head.outline for head in _get_default_detector().detect_in_image(result)]
    else:
        outlines = [compute_head_outline(face) for face in validate_faces(faces)]
    cover_outlines(result, outlines, method)
    return result


def cover_outlines(image: ImageArray, outlines: Iterable[FloatArray], method: str) -> None:
    """Cover the convex hull of each of the (N, 2) `outlines`, in place."""
    for outline in outlines:
        left, top, right, bottom = clip_bounds(outline, image.shape)
        window = image[top:bottom, left:right]
        if window.size:
            cell_size = float(np.ptp(outline, axis=0).max()) / _CELLS_PER_HEAD
            mask = rasterize_hull(outline - np.float32((left, top)), window.shape)
            window[:] = cv2.copyTo(METHODS[method](window, max(cell_size, 1)), mask, window.copy())


@cache
def _get_default_detector() -> HeadDetector:
    return HeadDetector()
