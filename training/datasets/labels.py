"""The annotation types that readers return, and the validation split."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from facealign_sdk.geometry import Box, FloatArray


class DataError(Exception):
    """A data set, recipe or checkpoint is missing or malformed."""


@dataclass(frozen=True)
class FaceAnnotation:
    path: Path
    image_id: str
    """Identifies the source image, which several files may share."""
    points: FloatArray
    """(N, 2), counted from 0; NaN where a point has no position."""
    visible: FloatArray | None = None
    """(N,): 1, 0, or NaN for unknown."""
    weights: FloatArray | None = None
    """(N,): the loss weight of each position; None is 1 for all."""
    box: Box | None = None
    """The publisher's detector box."""
    is_face: bool = True
    """False for a negative, whose points only place its crop."""
    is_pseudo_labeled: bool = False
    irises: FloatArray | None = None
    """(2, 2) iris centers, the subject's right first."""
    depth: FloatArray | None = None
    """(N,) distances behind the points' mean, in face sizes."""


@dataclass(frozen=True)
class ImageAnnotation:
    path: Path
    image_id: str
    boxes: FloatArray
    """(N, 4): `x1 y1 x2 y2` of each face's landmarks."""
    valid: FloatArray
    """(N,): 0 for an ignored face, which is neither a positive nor a negative."""


def is_held_out(image_id: str, period: int = 25) -> bool:
    """Return whether an image is in the validation split, which holds one in `period`."""
    return zlib.crc32(image_id.encode()) % period == 0


def is_calibration_sample(image_id: str) -> bool:
    """Return whether an image without faces is reserved for fitting score thresholds.

    One in five is, since a false positive rate of 1% needs many images to measure.
    """
    return is_held_out(image_id, 5)
