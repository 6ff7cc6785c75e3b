"""A suite that scores how well `measure_quality` separates faces from their degraded copies."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import read_300w_test_set
from benchmarks.suites.results import Direction, Metric, Metrics, make_score, make_success_rate
from facealign_sdk import Aligner, measure_quality
from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)
from facealign_sdk.io.images import load_image
from facealign_sdk.model.loader import Model
from training.datasets import readers

BLUR_SIGMA = 0.02  # face sizes
UPSCALED_FACE_SIZE = 30  # pixels, before upscaling
DARKENING_DIVISOR = 4
COVER_COLOR = (70, 110, 150)
FAIRFACE_STEP = 2
GAP_TOLERANCE = 0.01

type Scores = dict[str, list[float]]  # by "original" or the name of a degradation


def _blur_face(image: ImageArray, box: FloatArray) -> Any:
    return cv2.GaussianBlur(image, (0, 0), BLUR_SIGMA * compute_box_size(box))


def _upscale_face(image: ImageArray, box: FloatArray) -> Any:
    scale = UPSCALED_FACE_SIZE / compute_box_size(box)
    small_image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small_image, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _cover_lower_half(image: ImageArray, box: FloatArray) -> Any:
    x1, y1, x2, y2 = np.rint(box).astype(int).tolist()
    return cv2.rectangle(image.copy(), (x1, (y1 + y2) // 2), (x2, y2), COVER_COLOR, cv2.FILLED)


DEGRADATIONS: dict[str, Callable[[ImageArray, FloatArray], Any]] = {
    "blurred": _blur_face,
    "upscaled": _upscale_face,
    "dark": lambda image, _: image // DARKENING_DIVISOR,
    "half_cut": lambda image, box: image[:, : max(round(compute_box_center(box).real), 1)],
    "covered": _cover_lower_half,
}


def _append_scores(
    scores: Scores, aligner: Aligner, image: ImageArray, box: FloatArray, names: Iterable[str]
) -> None:
    """Score `image` and its named degradations, each aligned from `box`."""
    versions = {"original": image} | {name: DEGRADATIONS[name](image, box) for name in names}
    for name, version in versions.items():
        scores[name].append(measure_quality(version, aligner.detect(version, box[None])[0]).score)


def _compute_aurocs(scores: Scores) -> dict[str, float]:
    originals = scores["original"]
    return {
        name: roc_auc_score(
            [True] * len(originals) + [False] * len(scores[name]), originals + scores[name]
        )
        for name in DEGRADATIONS
    }


def _make_gap(values: Iterable[float]) -> Metric:
    return Metric(float(np.ptp(list(values))), Direction.LOWER_IS_BETTER, GAP_TOLERANCE)


def evaluate_quality(model: Model, data_root: Path) -> Metrics:
    """Score the AUROC of 300-W's test faces against each degradation."""
    aligner = Aligner(model)
    scores: Scores = defaultdict(list)
    for annotation in read_300w_test_set(data_root):
        box = compute_bounding_box(annotation.points)
        _append_scores(scores, aligner, load_image(annotation.path), box, DEGRADATIONS)
    return {
        "auroc": {name: make_score(value) for name, value in _compute_aurocs(scores).items()},
        "correct_at_0.5": {
            name: make_success_rate((score >= 0.5) == (name == "original") for score in values)
            for name, values in scores.items()
        },
    }


def evaluate_quality_fairness(model: Model, data_root: Path) -> Metrics:
    """Score the largest gaps between FairFace's groups. Each face gets one of the degradations."""
    aligner = Aligner(model, max_faces=1)
    scores: dict[str, dict[str, Scores]] = {
        attribute: defaultdict(lambda: defaultdict(list)) for attribute in ("race", "gender")
    }
    samples = list(readers.read_fairface(data_root, "test"))[::FAIRFACE_STEP]
    for (path, groups), degradation in zip(samples, cycle(DEGRADATIONS)):
        image = load_image(path)
        face_scores: Scores = defaultdict(list)
        for face in aligner.detect(image):
            _append_scores(face_scores, aligner, image, face.box, [degradation])
        for attribute, scores_by_group in scores.items():
            for name, values in face_scores.items():
                scores_by_group[groups[attribute]][name] += values
    results: dict[str, Metrics] = {}
    for attribute, scores_by_group in scores.items():
        aurocs = [_compute_aurocs(group_scores) for group_scores in scores_by_group.values()]
        means = {key: float(np.mean(value["original"])) for key, value in scores_by_group.items()}
        results[attribute] = {
            "mean_score": {group: Metric(mean) for group, mean in sorted(means.items())},
            "mean_score_gap": _make_gap(means.values()),
            "lowest_auroc": {
                name: make_score(min(row[name] for row in aurocs)) for name in DEGRADATIONS
            },
            "auroc_gap": {name: _make_gap(row[name] for row in aurocs) for name in DEGRADATIONS},
        }
    return results
