"""Stores the output of `training.labelling`, as `model-labels/NAME.npz` under the data root."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.terms import Terms
from training.datasets.labels import DataError, FaceAnnotation
from training.datasets.terms import encode_label_terms


def get_path(data_root: Path, name: str) -> Path:
    return data_root / "model-labels" / f"{name}.npz"


def write_annotations(
    data_root: Path, name: str, faces: Sequence[FaceAnnotation], terms: Terms = ()
) -> None:
    """Write `faces`, whose images are under `data_root`. An absent value is stored as NaN.

    `terms` is the record of the model that made the labels.
    """
    if not faces:
        raise DataError(f"no face was labeled for the source {name!r}")
    ones = np.ones(len(faces[0].points), np.float32)
    no_irises = np.full((2, 2), np.nan, np.float32)
    buffer = io.BytesIO()
    np.savez(
        buffer,
        paths=[face.path.relative_to(data_root).as_posix() for face in faces],
        photos=[face.image_id for face in faces],
        points=[face.points for face in faces],
        visible=[ones * np.nan if face.visible is None else face.visible for face in faces],
        weights=[ones if face.weights is None else face.weights for face in faces],
        is_face=[face.is_face for face in faces],
        irises=[no_irises if face.irises is None else face.irises for face in faces],
        terms=encode_label_terms(terms),
    )
    write_atomically(get_path(data_root, name), buffer.getvalue())


def read_annotations(data_root: Path, name: str) -> Iterator[FaceAnnotation]:
    if not (path := get_path(data_root, name)).exists():
        raise DataError(f"{path} is missing: make it with `python -m training.labelling`")
    with np.load(path) as file:
        columns = dict(file)
    irises = columns.get("irises", np.full((len(columns["paths"]), 2, 2), np.nan))
    for index, image_path in enumerate(columns["paths"]):
        yield FaceAnnotation(
            data_root / image_path,
            str(columns["photos"][index]),
            columns["points"][index],
            columns["visible"][index],
            columns["weights"][index],
            is_face=bool(columns["is_face"][index]),
            is_pseudo_labeled=True,
            irises=None if np.isnan(irises[index]).any() else irises[index],
        )
