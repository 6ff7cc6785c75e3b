"""Stores the sources of a mesh model, as `model-labels/NAME.npz` under the data root."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import FloatArray, Template, compute_box_size
from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.terms import Terms
from training.datasets.coco_photos import read_coco_people
from training.datasets.labels import DataError, FaceAnnotation, is_calibration_sample
from training.datasets.model_labels import get_path
from training.datasets.readers import read_fairface
from training.datasets.terms import encode_label_terms

FACES = "mesh-fairface"
NEGATIVES = "mesh-not-faces"
UNLABELED_FACES = "mesh-fairface-boxes"
COCO_FACES = "mesh-coco-boxes"
_MIN_COCO_FACE_SIZE = 13  # pixels


def write_labels(
    data_root: Path, name: str, rows: Sequence[tuple[Path, FloatArray]], terms: Terms
) -> None:
    """Write each image's (N, 3) mesh in pixels or, for `NEGATIVES`, a (4,) box."""
    if not rows:
        raise DataError(f"no face was labeled for the source {name!r}")
    buffer = io.BytesIO()
    np.savez(
        buffer,
        paths=[path.relative_to(data_root).as_posix() for path, _ in rows],
        values=np.array([values for _, values in rows], np.float32),
        terms=encode_label_terms(terms),
    )
    write_atomically(get_path(data_root, name), buffer.getvalue())


def read_labels(data_root: Path, name: str) -> tuple[list[Path], FloatArray]:
    """Return the images and the stacked values of `write_labels`."""
    if not (path := get_path(data_root, name)).exists():
        raise DataError(f"{path} is missing: make it with `python -m training.mesh_labelling`")
    with np.load(path) as file:
        return [data_root / image_path for image_path in file["paths"].tolist()], file["values"]


def read_faces(data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield the meshes. All points count as visible, so only synthetic occluders hide any."""
    paths, meshes = read_labels(data_root, FACES)
    sizes = np.sqrt(np.ptp(meshes[..., :2], axis=1).prod(1))
    depths = (meshes[..., 2] - meshes[..., 2].mean(1, keepdims=True)) / sizes[:, None]
    visible = np.ones(meshes.shape[1], np.float32)
    for path, points, depth in zip(paths, meshes[..., :2].copy(), depths, strict=True):
        yield FaceAnnotation(path, path.stem, points, visible, is_pseudo_labeled=True, depth=depth)


def _compute_template(data_root: Path) -> Template:
    """Return the mean mesh, in the pixels of FairFace's crops."""
    return Template(read_labels(data_root, FACES)[1].mean(0)[:, :2].copy())


def read_negatives(data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield the boxes that hold no face, each filled with the mean mesh to place its crop."""
    template = _compute_template(data_root)
    for path, box in zip(*read_labels(data_root, NEGATIVES), strict=True):
        points = template.fit_to_box(box).apply(template.crop_points)
        yield FaceAnnotation(path, path.stem, points, is_face=False)


def _make_unlabeled_face(path: Path, points: FloatArray) -> FaceAnnotation:
    """Return a positive for the score head, whose `points` only place its crop."""
    return FaceAnnotation(path, path.stem, points, weights=np.zeros(len(points), np.float32))


def read_unlabeled_faces(data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield FairFace's faces that got no mesh, mostly profiles. Its crops are all aligned alike."""
    labeled_paths = set(read_labels(data_root, FACES)[0])
    points = _compute_template(data_root).crop_points
    for path, _ in read_fairface(data_root):
        if path not in labeled_paths:
            yield _make_unlabeled_face(path, points)


def read_coco_faces(data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield COCO's faces, without which a score head rejects whatever looks like COCO's photos."""
    template = _compute_template(data_root)
    for photo in read_coco_people(data_root):
        for box in () if is_calibration_sample(photo.image_id) else photo.boxes[photo.valid > 0]:
            if compute_box_size(box) >= _MIN_COCO_FACE_SIZE:
                points = template.fit_to_box(box).apply(template.crop_points)
                yield _make_unlabeled_face(photo.path, points)
