"""Stores the output of `training.teaching`, as `labels/NAME.npz` under the data root.

docs/training.md describes the format.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from facealign_sdk.geometry import FloatArray
from facealign_sdk.io.files import write_atomically
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.terms import Terms
from training.datasets.labels import DataError, FaceAnnotation
from training.datasets.terms import encode_label_terms

_MIN_WEIGHT = 0.4
_WEIGHT_PER_CONFIDENCE = 1.5


def get_path(data_root: Path, name: str) -> Path:
    return data_root / "labels" / f"{name}.npz"


def write_predictions(
    data_root: Path,
    name: str,
    image_paths: Sequence[Path],
    predictions: FloatArray,
    terms: Terms = (),
) -> None:
    """Write (M, N, 4) `predictions`: x, y, and the probabilities `confidence` and `visible`.

    `terms` is the record of the teachers, the images and the labels that placed the crops.
    """
    points = predictions[..., :2]
    centers = points.mean(1)
    probabilities = np.rint(255 * predictions[..., 2:]).astype(np.uint8)
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        paths=[path.relative_to(data_root).as_posix() for path in image_paths],
        centres=centers,
        offsets=(points - centers[:, None]).astype(np.float16),
        confidence=probabilities[..., 0],
        visible=probabilities[..., 1],
        terms=encode_label_terms(terms),
    )
    write_atomically(get_path(data_root, name), buffer.getvalue())


def read_annotations(data_root: Path, name: str) -> list[FaceAnnotation]:
    """Read the faces, with loss weights that grow with the teacher's confidence."""
    if not (path := get_path(data_root, name)).exists():
        raise DataError(f"{path} is missing: make it with `python -m training.teaching`")
    point_count = len(IBUG68)
    try:
        with np.load(path) as file:
            points = (file["centres"][:, None] + file["offsets"]).astype(np.float32)
            confidence, visible = (
                file[key][:, :point_count] / np.float32(255) for key in ("confidence", "visible")
            )
            weights = np.clip(_WEIGHT_PER_CONFIDENCE * confidence, _MIN_WEIGHT, 1)
            rows = list(zip(file["paths"].tolist(), points, visible, weights, strict=True))
        if points.shape[1:] not in {(point_count, 2), (point_count + 2, 2)}:
            raise ValueError(f"`offsets` must hold 68 or 70 points, got shape {points.shape}")
        if not np.isfinite(points).all():
            raise ValueError("`centres` and `offsets` must be finite")
    except (BadZipFile, EOFError, LookupError, ValueError) as error:
        raise DataError(f"{path}: {error}") from error
    return [
        FaceAnnotation(
            data_root / image_path,
            Path(image_path).stem,
            face_points[:point_count],
            face_visible,
            face_weights,
            is_pseudo_labeled=True,
            irises=face_points[point_count:] if len(face_points) > point_count else None,
        )
        for image_path, face_points, face_visible, face_weights in rows
    ]
