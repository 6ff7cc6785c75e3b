"""How usable a face's image is: its sharpness, exposure and visibility."""

from dataclasses import asdict, dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from facealign_sdk.face import Face, validate_face
from facealign_sdk.geometry import ImageArray, rescale_points
from facealign_sdk.imaging.raster import clip_bounds, is_inside_image, rasterize_hull
from facealign_sdk.io.images import ImageSource, load_image

# The ranges were chosen on training faces of 300-W and FairFace, so that 0.5 separates them from
# their degraded copies.
_ANALYSIS_FACE_SIZE = 96  # pixels; every face is resampled to this size
_INTERIOR_SCALE = 0.85  # of the landmarks' hull, which keeps the background's edges out
_BAND_SIGMAS = (0.7, 1.4)  # pixels at the analysis size
_BAND_RATIO_RANGE = (0.28, 0.78)  # the fine band over the coarse one, at a sharpness of 0 and 1
_MIN_BAND_AMPLITUDE = 1e-3  # 8-bit levels

_HIGHLIGHT_PERCENTILE = 99.5
_FULL_EXPOSURE_LEVEL = 180
_CLIPPED_LEVEL = 250
_MAX_CLIPPED_FRACTION = 0.5  # of the face, at an exposure of 0

_SELF_OCCLUSION_YAWS = (20, 60)  # degrees
_SELF_OCCLUSION_VISIBLE_FRACTIONS = (1.0, 0.6)  # of an uncovered face's features, at those yaws
_VISIBILITY_EXPONENT = 2.5  # a face with a quarter of its features covered scores 0.5
_INSIDE_AREA_RANGE = (0.65, 0.85)  # of the landmarks' hull in the image, at a score of 0 and 1


@dataclass(frozen=True)
class Quality:
    """Values from 0 to 1; higher is better."""

    score: float
    """The lowest of `sharpness`, `exposure` and terms for covered features and a cut-off face."""
    sharpness: float
    """Low for a face that is blurred, upscaled or small."""
    exposure: float
    """Low for a face that is dark, or clipped to white."""
    visible_fraction: float
    """The fraction of the landmarks that are visible and inside the image."""

    def to_dict(self) -> dict[str, float]:
        """Return plain JSON values."""
        return asdict(self)


def measure_quality(image: ImageSource, face: Face) -> Quality:
    """Measure the quality of `face`, a result for `image`. Channel order does not matter."""
    validate_face(face)
    image = load_image(image)
    if face.markup.ibug68:  # the scales assume a box without the forehead
        face = face.to_ibug68()
    is_inside = is_inside_image(face.landmarks, image.shape)
    visible = is_inside if face.visible is None else is_inside & face.visible
    sharpness = 0.0
    exposure = 0.0
    if resampled := _resample_face(image, face):
        sharpness = _measure_sharpness(*resampled)
        exposure = _measure_exposure(*resampled)
    visibility = _score_visibility(face, visible, is_inside)
    score = min(sharpness, exposure, visibility, _score_inside_area(face, image))
    return Quality(score, sharpness, exposure, float(visible.mean()))


def _resample_face(image: ImageArray, face: Face) -> tuple[ImageArray, NDArray[np.bool_]] | None:
    """Return the face's box at the analysis size and its interior's mask; None if that is empty."""
    left, top, right, bottom = clip_bounds(face.landmarks, image.shape)
    size = right - left, bottom - top
    if min(*size, face.size) < 1:
        return None
    scale = _ANALYSIS_FACE_SIZE / face.size
    width, height = (max(round(side * scale), 1) for side in size)
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    patch = cv2.resize(image[top:bottom, left:right], (width, height), interpolation=interpolation)
    points = rescale_points(face.landmarks - np.float32((left, top)), size, (width, height))
    center = points.mean(0)
    interior = rasterize_hull(center + (points - center) * _INTERIOR_SCALE, patch.shape) > 0
    return (cast("ImageArray", patch), interior) if interior.any() else None


def _measure_sharpness(patch: ImageArray, interior: NDArray[np.bool_]) -> float:
    """Compare two frequency bands. Their ratio does not depend on contrast or skin tone."""
    gray = patch.mean(2, dtype=np.float32)
    smooth, smoother = (cv2.GaussianBlur(gray, (0, 0), sigma) for sigma in _BAND_SIGMAS)
    fine_amplitude = np.abs(gray - smooth)[interior].mean()
    coarse_amplitude = np.abs(smooth - smoother)[interior].mean()
    ratio = fine_amplitude / max(coarse_amplitude, _MIN_BAND_AMPLITUDE)
    return float(np.interp(ratio, _BAND_RATIO_RANGE, (0, 1)))


def _measure_exposure(patch: ImageArray, interior: NDArray[np.bool_]) -> float:
    """Use the highlights, such as eyes and teeth: the mean level would measure skin tone."""
    colors = patch[interior]
    highlight_level = np.percentile(colors.max(1), _HIGHLIGHT_PERCENTILE)
    clipped_fraction = np.mean(colors.min(1) >= _CLIPPED_LEVEL)
    exposure = min(
        highlight_level / _FULL_EXPOSURE_LEVEL, 1 - clipped_fraction / _MAX_CLIPPED_FRACTION
    )
    return max(float(exposure), 0.0)


def _score_inside_area(face: Face, image: ImageArray) -> float:
    """Score the face's area in the image. A turned face can lose half of it, but no feature."""
    height, width = image.shape[:2]
    corners = np.array(((0, 0), (width, 0), (width, height), (0, height)), np.float32) - 0.5
    hull = cv2.convexHull(face.landmarks.astype(np.float32))
    fraction = cv2.intersectConvexConvex(hull, corners)[0] / max(cv2.contourArea(hull), 1)
    return float(np.interp(fraction, _INSIDE_AREA_RANGE, (0, 1)))


def _score_visibility(
    face: Face, visible: NDArray[np.bool_], is_inside: NDArray[np.bool_]
) -> float:
    """Score the visible features against those that the head's yaw leaves in view.

    The jaw is left out, since hair and tight framing often hide it in a good portrait.
    """
    jaw_indices = face.markup.regions.get("jaw", ())
    indices = [index for index in range(len(visible)) if index not in jaw_indices] or slice(None)
    yaw = 0 if face.pose is None else abs(face.pose.yaw)
    expected = np.interp(yaw, _SELF_OCCLUSION_YAWS, _SELF_OCCLUSION_VISIBLE_FRACTIONS)
    # Yaw accounts for hidden features, but not for those outside the image.
    fraction = min(visible[indices].mean() / expected, is_inside[indices].mean())
    return float(fraction**_VISIBILITY_EXPONENT)
