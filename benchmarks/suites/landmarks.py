"""Suites that score landmarks, and the pose, depth and visibility that come with them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import metrics
from benchmarks.datasets import read_300w_test_set
from benchmarks.suites.results import (
    Metric,
    Metrics,
    make_error,
    make_failure_rate,
    make_score,
    make_success_rate,
)
from facealign_sdk import Aligner, Face
from facealign_sdk.geometry import FloatArray, compute_bounding_box, compute_box_size
from facealign_sdk.model.loader import Model
from training.datasets import readers
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import FaceAnnotation
from training.tasks.alignment import CONFIDENCE_RADIUS

# Offsets of x1 y1 x2 y2 from the landmarks' box, in its widths and heights.
_BOX_STYLES = {
    "forehead": (0, -0.35, 0, 0),
    "looser": (-0.25, -0.25, 0.25, 0.25),
    "tighter": (0.1, 0.1, -0.1, -0.1),
    "shifted": (0.12, 0.12, 0.12, 0.12),
}
_MAX_POSE_ANGLE = 99  # degrees


class ScoredPrediction(NamedTuple):
    path: Path
    points: FloatArray
    nme: float


def align_official_box(aligner: Aligner, annotation: FaceAnnotation) -> Face:
    assert annotation.box is not None
    return aligner.detect(annotation.path, [annotation.box])[0]


def _align_labeled_box(aligner: Aligner, annotation: FaceAnnotation) -> Face:
    return aligner.detect(annotation.path, metrics.compute_labeled_box(annotation.points)[None])[0]


def _is_detected(aligner: Aligner, annotation: FaceAnnotation) -> bool:
    return metrics.match_face(aligner.detect(annotation.path), annotation.points) is not None


def _score_confidence(pairs: list[tuple[Face, FloatArray]]) -> dict[str, Metric]:
    if pairs[0][0].confidence is None:
        return {}
    probabilities = np.array([face.confidence for face, _ in pairs]).ravel()
    is_accurate = np.concatenate(
        [
            metrics.compute_distances(face.landmarks, labels)
            < CONFIDENCE_RADIUS * metrics.compute_inter_ocular_distance(labels)
            for face, labels in pairs
        ]
    )
    calibration_error = metrics.compute_calibration_error(probabilities, is_accurate)
    return {
        "confidence_auroc": make_score(roc_auc_score(is_accurate, probabilities)),
        "confidence_calibration": make_error(calibration_error),
    }


def evaluate_300w(model: Model, data_root: Path) -> Metrics:
    """Score the NME on 300-W from the official detector boxes."""
    aligner = Aligner(model)
    subsets = {
        subset: [
            (align_official_box(aligner, annotation), annotation.points)
            for annotation in readers.read_300w(data_root, subset)
        ]
        for subset in ("common", "challenging")
    }
    subsets["full"] = subsets["common"] + subsets["challenging"]
    results = {
        subset: {
            unit: make_error(
                np.mean(
                    [metrics.compute_nme(face.landmarks, labels, unit) for face, labels in pairs]
                )
            )
            for unit in metrics.NME_NORMALIZERS
        }
        for subset, pairs in subsets.items()
    }
    errors = np.array(
        [metrics.compute_nme(face.landmarks, labels) for face, labels in subsets["full"]]
    )
    results["full"]["auc"] = make_score(metrics.compute_curve_auc(errors))
    results["full"]["failure_rate"] = make_failure_rate(errors > metrics.FAILURE_NME_THRESHOLD)
    results["full"] |= _score_confidence(subsets["full"])
    return results


def evaluate_end_to_end(model: Model, data_root: Path) -> Metrics:
    """Score recall and NME on 300-W from the model's own detector."""
    aligner = Aligner(model)
    pairs = [
        (metrics.match_face(aligner.detect(annotation.path), annotation.points), annotation.points)
        for annotation in read_300w_test_set(data_root)
    ]
    errors = [metrics.compute_nme(face.landmarks, labels) for face, labels in pairs if face]
    return {
        "found": make_success_rate(face is not None for face, _ in pairs),
        "inter_ocular": make_error(np.mean(errors)),
    }


def evaluate_box_styles(model: Model, data_root: Path) -> Metrics:
    """Score the displacement from the tight box's points, in percent of the eye distance."""
    aligner = Aligner(model)
    offsets = np.array([(0, 0, 0, 0), *_BOX_STYLES.values()])
    displacements = []
    for annotation in read_300w_test_set(data_root):
        box = compute_bounding_box(annotation.points)
        boxes = box + offsets * np.tile(box[2:] - box[:2], 2)
        points = np.array([face.landmarks for face in aligner.detect(annotation.path, boxes)])
        distances = metrics.compute_distances(points[1:], points[0]).mean(1)
        eye_distance = metrics.compute_inter_ocular_distance(annotation.points)
        displacements.append(100 * distances / eye_distance)
    return dict(zip(_BOX_STYLES, map(make_error, np.mean(displacements, 0)), strict=True))


def evaluate_profiles(model: Model, data_root: Path) -> Metrics:
    """Score MERL-RAV by pose. Errors are on visible points, in percent of the labels' box size."""
    aligner = Aligner(model)
    results: dict[str, Metrics] = {}
    predictions = []
    ground_truth = []
    for pose in readers.MERL_RAV_POSES:
        errors = []
        detections = []
        for annotation in readers.read_merl_rav(data_root, "test", (pose,)):
            face = _align_labeled_box(aligner, annotation)
            detections.append(_is_detected(aligner, annotation))
            is_visible = annotation.visible == 1
            if np.any(is_visible):
                distances = metrics.compute_distances(face.landmarks, annotation.points)
                face_size = compute_box_size(metrics.compute_labeled_box(annotation.points))
                errors.append(100 * distances[is_visible].mean() / face_size)
            if face.visible is not None:
                predictions.append(face.visible)
                ground_truth.append(is_visible)
        results[pose] = {
            "error": make_error(np.mean(errors)),
            "found": make_success_rate(detections),
        }
    if predictions:
        for name, label in (("visible", True), ("hidden", False)):
            predicted = np.array(predictions) == label
            actual = np.array(ground_truth) == label
            results[name] = {
                "precision": make_success_rate(actual[predicted]),
                "recall": make_success_rate(predicted[actual]),
            }
    return results


def evaluate_pose(model: Model, data_root: Path) -> Metrics:
    """Score the mean absolute errors in degrees on AFLW2000."""
    aligner = Aligner(model)
    errors = []
    for annotation in readers.read_aflw2000(data_root):
        angles = readers.read_pose(annotation.path)
        if np.abs(angles).max() <= _MAX_POSE_ANGLE:
            if (pose := _align_labeled_box(aligner, annotation).pose) is None:
                return {}
            errors.append(np.abs(angles - (pose.yaw, pose.pitch, pose.roll)))
    means = [*np.mean(errors, 0), np.mean(errors)]
    return dict(zip(("yaw", "pitch", "roll", "mean"), map(make_error, means), strict=True))


def predict_300w(aligner: Aligner, data_root: Path) -> Iterator[ScoredPrediction]:
    for annotation in read_300w_test_set(data_root):
        points = align_official_box(aligner, annotation).landmarks
        nme = metrics.compute_nme(points, annotation.points)
        yield ScoredPrediction(annotation.path, points, nme)


def predict_aflw2000(aligner: Aligner, data_root: Path) -> Iterator[ScoredPrediction]:
    for annotation in readers.read_aflw2000(data_root):
        points = _align_labeled_box(aligner, annotation).landmarks
        nme = metrics.compute_box_nme(points, annotation.points)
        yield ScoredPrediction(annotation.path, points, nme)


def evaluate_aflw2000_3d(model: Model, data_root: Path) -> Metrics:
    """Score the error in percent of the labels' box size, by absolute yaw; for `projected-3d`."""
    bins: dict[str, list[float]] = {"0_to_30": [], "30_to_60": [], "over_60": []}
    for path, _, nme in predict_aflw2000(Aligner(model), data_root):
        yaw = abs(readers.read_pose(path)[0])
        list(bins.values())[int(yaw > 30) + int(yaw > 60)].append(nme)
    results = {name: make_error(np.mean(errors)) for name, errors in bins.items()}
    return results | {"mean": make_error(np.mean([metric.value for metric in results.values()]))}


def evaluate_depth(model: Model, data_root: Path) -> Metrics:
    """Score the depth error on AFLW2000-3D, and that of a flat face, in percent of box size."""
    aligner = Aligner(model)
    errors = []
    for annotation in readers.read_aflw2000(data_root):
        if (depth := _align_labeled_box(aligner, annotation).depth) is None:
            return {}
        ground_truth = readers.read_depth(annotation.path)
        face_size = compute_box_size(compute_bounding_box(annotation.points))
        errors.append(100 * np.abs([depth - ground_truth, ground_truth]).mean(1) / face_size)
    mean_error, flat_error = np.mean(errors, 0).tolist()
    return {"mean": make_error(mean_error), "flat": Metric(flat_error)}


def evaluate_custom_dataset(model: Model, labels_path: Path) -> Metrics:
    """Score a user's test set, in any markup. The error is in percent of the labels' box size."""
    aligner = Aligner(model)
    errors = []
    detections = []
    for annotation in read_custom_dataset(labels_path, len(aligner.markup)):
        face = _align_labeled_box(aligner, annotation)
        errors.append(metrics.compute_box_nme(face.landmarks, annotation.points))
        detections.append(_is_detected(aligner, annotation))
    return {"error": make_error(np.mean(errors)), "found": make_success_rate(detections)}
