"""Suites that score closed eyes and open mouths."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import metrics
from benchmarks.datasets import read_300w_test_set
from benchmarks.suites.landmarks import align_official_box
from benchmarks.suites.results import Metric, Metrics, make_error, make_success_rate
from facealign_sdk import Aligner
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.io.images import load_image
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from training.datasets import readers

MAX_CLOSED_EYE_RATIO = 0.15  # the gap between the lids over the eye's width
MIN_OPEN_EYE_RATIO = 0.22
MIN_OPEN_MOUTH_GAP = 20  # percent of the inter-ocular distance
# Model-labelled faces with clear glasses: indices into the held-out closed eyes, and into 300-W's
# test set, of which every third face was inspected.
CLOSED_EYE_GLASSES_INDICES = [19, 28, 41, 70, 93, 125, 137]
OPEN_EYE_GLASSES_INDICES = [39, 69, 132, 147, 180, 252, 267, 420, 432, 654, 687]
LIGHTING_TRANSFORMS: dict[str, Callable[[ImageArray], Any]] = {
    "plain": np.asarray,
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY),
    "dark": lambda image: image // 4,
}


def _compute_eye_ratios(landmarks: list[FloatArray]) -> FloatArray:
    return np.array([metrics.compute_eye_aspect_ratios(points) for points in landmarks], np.float32)


def evaluate_eyelids(model: Model, data_root: Path) -> Metrics:
    """Score the percentage of CEW's closed eyes, and of 300-W's open eyes, classified correctly."""
    aligner = Aligner(model)
    closed_images = [load_image(path) for path in readers.read_closed_eyes(data_root, "test")]
    annotations = read_300w_test_set(data_root)
    label_ratios = _compute_eye_ratios([annotation.points for annotation in annotations])
    is_labeled_open = label_ratios > MIN_OPEN_EYE_RATIO
    is_labeled_closed = label_ratios < MAX_CLOSED_EYE_RATIO
    results = {}
    for name, transform in LIGHTING_TRANSFORMS.items():
        closed_faces = [
            aligner.detect(transform(image), [(0, 0, *image.shape[1::-1])])[0]
            for image in closed_images
        ]
        faces = [
            aligner.detect(transform(load_image(annotation.path)), np.array([annotation.box]))[0]
            for annotation in annotations
        ]
        closed_ratios = _compute_eye_ratios([face.landmarks for face in closed_faces])
        is_closed = closed_ratios < MAX_CLOSED_EYE_RATIO
        is_open = _compute_eye_ratios([face.landmarks for face in faces]) >= MAX_CLOSED_EYE_RATIO
        results[name] = {
            "shut": make_success_rate(is_closed.flat),
            "open": make_success_rate(is_open[is_labeled_open]),
        }
        if name != "plain":
            continue
        glasses_indices = OPEN_EYE_GLASSES_INDICES
        results["spectacled"] = {
            "shut": make_success_rate(is_closed[CLOSED_EYE_GLASSES_INDICES].flat),
            "open": make_success_rate(is_open[glasses_indices][is_labeled_open[glasses_indices]]),
        }
        is_wink = (is_labeled_closed.any(1) & is_labeled_open.any(1))[:, None]
        results["winking"] = {
            "shut": make_success_rate(~is_open[is_wink & is_labeled_closed]),
            "open": make_success_rate(is_open[is_wink & is_labeled_open]),
        }
        if closed_faces[0].visible is not None:
            is_visible = np.array([face.visible for face in closed_faces])[:, np.ravel(IBUG68.lids)]
            results[name]["shut_and_visible"] = make_success_rate(is_visible.flat)
    return results


def _compute_lip_gap(points: FloatArray, labels: FloatArray) -> float:
    """Return the mean lip gap of `points`, in percent of the inter-ocular distance of `labels`."""
    gap = metrics.compute_distances(*points[np.transpose(IBUG68.lips)]).mean()
    return 100 * float(gap) / metrics.compute_inter_ocular_distance(labels)


def evaluate_lips(model: Model, data_root: Path) -> Metrics:
    """Score the lip gap on 300-W's wide-open mouths, in percent of the inter-ocular distance."""
    aligner = Aligner(model)
    gaps = []
    errors = []
    for annotation in read_300w_test_set(data_root):
        labels = annotation.points
        if (gap := _compute_lip_gap(labels, labels)) > MIN_OPEN_MOUTH_GAP:
            points = align_official_box(aligner, annotation).landmarks
            gaps.append(gap)
            errors.append(abs(_compute_lip_gap(points, labels) - gap))
    return {
        "faces": Metric(len(gaps)),
        "gap": Metric(float(np.mean(gaps))),
        "error": make_error(np.mean(errors)),
    }
