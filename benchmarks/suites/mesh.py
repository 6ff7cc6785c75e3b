"""A suite that compares a 478-point model with MediaPipe Face Mesh on 300-W's test set."""

from pathlib import Path

import numpy as np

from benchmarks import metrics
from benchmarks.datasets import read_300w_test_set
from benchmarks.suites.results import Metric, Metrics, make_error, make_success_rate
from facealign_sdk import Aligner, Face, FaceAlignError
from facealign_sdk.geometry import FloatArray, compute_bounding_box
from facealign_sdk.markup import IBUG68, MESH478
from facealign_sdk.model.loader import Model
from training.datasets.labels import DataError

REFERENCE_PATH = Path("model-labels/mediapipe-300w-test.npz")  # under the data root
_INNER_INDICES = [index for index in range(len(IBUG68)) if index not in IBUG68.regions["jaw"]]


def _load_reference_faces(data_root: Path) -> dict[str, Face]:
    """Return MediaPipe's faces, by the image's path under `data_root`."""
    if not (path := data_root / REFERENCE_PATH).exists():
        raise DataError(f"{path} is missing: make it with `python -m benchmarks.mesh_reference`")
    faces = {}
    with np.load(path) as file:
        for image_path, mesh in zip(file["paths"].tolist(), file["meshes"], strict=True):
            points = mesh[:, :2].copy()
            depth = mesh[:, 2] - mesh[:, 2].mean()
            faces[image_path] = Face(
                points, compute_bounding_box(points), markup=MESH478, depth=depth
            )
    return faces


def _match_mesh(faces: list[Face], labels: FloatArray) -> Face | None:
    views = [face.to_ibug68() for face in faces]
    view = metrics.match_face(views, labels)
    return view and faces[views.index(view)]


def _compute_inner_error(face: Face, labels: FloatArray) -> float:
    distances = metrics.compute_distances(face.to_ibug68().landmarks, labels)
    return float(distances[_INNER_INDICES].mean())


def score_meshes(samples: list[tuple[Face | None, Face, FloatArray]]) -> Metrics:
    """Score (the model's face, MediaPipe's face, (68, 2) labels) triples.

    Errors are in percent of the labeled outer-eye distance. A face that the model misses has an
    infinite error in the medians, and is left out of both inner-51 means.
    """
    errors: dict[str, list[float]] = {"points": [], "irises": [], "depth": []}
    inner_errors = []
    for face, reference, labels in samples:
        if face is None:
            for values in errors.values():
                values.append(np.inf)
            continue
        scale = 100 / metrics.compute_inter_ocular_distance(labels)
        distances = scale * metrics.compute_distances(face.landmarks, reference.landmarks)
        errors["points"].append(float(distances.mean()))
        errors["irises"].append(float(distances[list(MESH478.irises)].mean()))
        if face.depth is not None and reference.depth is not None:
            errors["depth"].append(float(scale * np.abs(face.depth - reference.depth).mean()))
        inner_errors.append([scale * _compute_inner_error(f, labels) for f in (face, reference)])
    model_error, reference_error = np.mean(inner_errors, 0)
    return {
        "faces": Metric(len(samples)),
        "found": make_success_rate(face is not None for face, _, _ in samples),
        "median_error": {name: make_error(np.median(values)) for name, values in errors.items()},
        "inner_51": {
            "model": make_error(model_error),
            "mediapipe": Metric(float(reference_error)),
            "ratio": Metric(float(model_error / reference_error)),
        },
    }


def evaluate_mesh(model: Model, data_root: Path) -> Metrics:
    """Score the faces that MediaPipe finds. Each side searches the whole image by itself."""
    if model.markup != MESH478:
        raise FaceAlignError(
            f"the mesh suite needs MediaPipe's 478 points, not {len(model.markup)}"
        )
    aligner = Aligner(model)
    reference_faces = _load_reference_faces(data_root)
    samples = []
    for annotation in read_300w_test_set(data_root):
        labels = annotation.points
        reference = reference_faces.get(annotation.path.relative_to(data_root).as_posix())
        if reference and _match_mesh([reference], labels):
            samples.append(
                (_match_mesh(aligner.detect(annotation.path), labels), reference, labels)
            )
    return score_meshes(samples)
