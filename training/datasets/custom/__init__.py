"""Readers for a user's own labels. docs/custom-data.md describes the formats."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import compute_bounding_box, compute_box_size
from training.datasets.custom.coco import read_coco
from training.datasets.custom.imglab import read_imglab
from training.datasets.custom.orientation import (
    ImageGeometry,
    compute_upright_points,
    read_image_geometry,
)
from training.datasets.custom.pts import read_pts_directory
from training.datasets.custom.records import LabelRecord, locate_errors
from training.datasets.custom.wflw import read_wflw
from training.datasets.labels import DataError, FaceAnnotation

MIN_FACE_SIZE = 4  # pixels

_logger = logging.getLogger(__name__)


def _read_records(path: Path, point_count: int | None) -> Iterator[LabelRecord]:
    if path.is_dir():
        return read_pts_directory(path)
    match path.suffix.lower():
        case ".xml":
            return read_imglab(path)
        case ".json":
            return read_coco(path, point_count)
        case ".txt":
            return read_wflw(path)
    raise ValueError("expected a directory of .pts files, or a .xml, .json or .txt file")


def _build_annotation(record: LabelRecord, geometry: ImageGeometry) -> FaceAnnotation | None:
    """Return None for a partly labeled face whose points do not define a box."""
    points = compute_upright_points(record, geometry)
    is_labeled = ~np.isnan(points[:, 0])
    labeled_points = points[is_labeled]
    face_size = compute_box_size(compute_bounding_box(labeled_points)) if is_labeled.any() else 0
    if face_size < MIN_FACE_SIZE:
        if not is_labeled.all():
            return None
        raise ValueError(
            f"the face's size is {face_size:.2g}, under {MIN_FACE_SIZE}: points must be in pixels"
        )
    if not ((labeled_points >= 0) & (labeled_points < geometry.upright_size)).all(1).any():
        raise ValueError(
            f"every point is outside {record.image_path},"
            f" whose width and height are {geometry.upright_size}"
        )
    weights = None if is_labeled.all() else is_labeled.astype(np.float32)
    path = record.image_path
    return FaceAnnotation(path, path.stem, points, record.visible, weights)


def read_custom_dataset(path: Path, point_count: int | None = None) -> list[FaceAnnotation]:
    """Read and validate every face, in pixels of its upright image.

    Args:
        path: A directory of `.pts` files, or an imglab, COCO or WFLW file.
        point_count: The points that each face must have; None takes the first face's.

    Returns:
        The faces. An unlabeled point is NaN, with weight 0.

    Raises:
        DataError: A label is malformed or ambiguous. The message names its location.
    """
    with locate_errors(path):
        records = list(_read_records(path, point_count))
    read_geometry = cache(read_image_geometry)
    faces = []
    for record in records:
        point_count = point_count or len(record.points)
        with locate_errors(record.source_location):
            if len(record.points) != point_count or not point_count:
                raise ValueError(
                    f"expected {point_count or 'some'} points, not {len(record.points)}"
                )
            face = _build_annotation(record, read_geometry(record.image_path))
        if face:
            faces.append(face)
        else:
            _logger.warning("%s: skipped, too few labeled points for a box", record.source_location)
    if not faces:
        raise DataError(f"{path} holds no labeled face")
    return faces
