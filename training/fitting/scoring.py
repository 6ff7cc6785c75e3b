"""Fits the `[score]` table of `model.toml`.

A logistic regression weights the networks' logits on WIDER's validation images and on the
face-free images that are excluded from training. The bias then sets the false-positive rate.
If the data root has them, held-out portraits of MERL-RAV and 300-W are further positives, and
the same portraits upside down and held-out monkeys are further negatives.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression

from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box, compute_box_size
from facealign_sdk.inference.config import DEFAULT_MIN_FACE_SIZE
from facealign_sdk.inference.detector import Detector
from facealign_sdk.inference.overlap import OverlapFilter
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.inference.scoring import compute_smallness
from facealign_sdk.io.images import load_image
from facealign_sdk.model.loader import Model
from training.datasets import readers
from training.datasets.labels import ImageAnnotation, is_calibration_sample, is_held_out
from training.pseudo_labeling.boxes import compare_boxes

type CandidateTable = NDArray[np.float64]
"""(candidates, 6): the label, the logits of the detector, FNM (first, last) and LAM, and the
factor of `small_face`."""

_LABEL, _DETECTOR, _FIRST_FNM, _LAST_FNM, _LAM, _SMALLNESS = range(6)
_SCORE_COLUMNS = [_DETECTOR, _SMALLNESS, _LAST_FNM, _LAM]
_SCORE_KEYS = "detector", "small_face", "fnm", "lam"
_MIN_DETECTOR_LOGIT = -2.5
_MAX_MATCH_DISTANCE = 0.3  # between box centers, in face sizes
_MAX_MATCH_SIZE_RATIO = 1.6
_MIN_NEGATIVE_DISTANCE = 0.7  # from every labeled face, in face sizes
_FALSE_IMAGE_RATE = 0.006
_SHRINKAGE_FACTORS = 0.6, 0.8, 1  # tried on the weights `detector` and `small_face`
_OTHER_NEGATIVE_COST = 0.25  # of an accepted animal or upside-down face; a missed face costs 1
# The percentage of accepted faces that a gate may reject. The detector's gate sets the number
# of FNM passes on background, and so a frame's time.
DEFAULT_GATE_LOSS = 0.8
_FNM_GATE_LOSS = 0.3
_ASSUMED_PERCENTILE = 12  # of the accepted faces' detector logits


def collect_candidates(
    model: Model, annotations: Iterable[ImageAnnotation], *, inverted: bool = False
) -> list[CandidateTable]:
    """Return each image's candidates: the first on each face, and those far from every face.

    With `inverted`, each image is rotated by 180 degrees, and all its candidates are negatives.
    """
    detector, pipeline = Detector(model.detector), Pipeline(model)
    tables = []
    for annotation in annotations:
        image = load_image(annotation.path)
        boxes, valid = annotation.boxes, annotation.valid
        if inverted:
            image, boxes, valid = image[::-1, ::-1].copy(), boxes[:0], valid[:0]
        rows = [*_label_candidates(detector, pipeline, image, boxes, valid)]
        tables.append(np.array(rows, np.float64).reshape(-1, 6))
    return tables


def _label_candidates(
    detector: Detector, pipeline: Pipeline, image: ImageArray, boxes: FloatArray, valid: FloatArray
) -> Iterator[tuple[float, ...]]:
    accepted = OverlapFilter()
    for box, logit in detector.detect_candidates(image, DEFAULT_MIN_FACE_SIZE, _MIN_DETECTOR_LOGIT):
        if accepted.is_duplicate(box):
            continue
        first = pipeline.score_candidate(image, box)
        last = pipeline.refine_candidate(image, first, box)
        fine = pipeline.run_fine_stage(image, last.compute_crop_transform(pipeline.lam.template))
        face = pipeline.build_face(image, fine, None)
        distances, ratios = compare_boxes(face.box, boxes)
        matches = (distances < _MAX_MATCH_DISTANCE) & (ratios < _MAX_MATCH_SIZE_RATIO)
        is_face = (matches & (valid > 0)).any() and accepted.try_add_face(face)
        is_background = (distances >= _MIN_NEGATIVE_DISTANCE).all()
        if face.size >= DEFAULT_MIN_FACE_SIZE and (is_face or is_background):
            # Without LAM's logit, the size would only admit more small patches of background.
            smallness = compute_smallness(compute_box_size(box)) * pipeline.lam.is_scored
            yield float(is_face), logit, first.logit, last.logit, fine.logit, smallness


def _compute_maxima(
    images: Sequence[CandidateTable], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each image's highest weighted sum; -inf for an image with no candidate."""
    return np.array([(table[:, _SCORE_COLUMNS] @ weights).max(initial=-np.inf) for table in images])


def _fit_threshold(
    background_images: Sequence[CandidateTable], weights: NDArray[np.float64]
) -> float:
    """Return the weighted sum that `_FALSE_IMAGE_RATE` of `background_images` exceed."""
    maxima = _compute_maxima(background_images, weights)
    threshold = np.quantile(maxima, 1 - _FALSE_IMAGE_RATE, method="higher")
    # It is not finite if too few images have any candidate.
    return float(threshold if np.isfinite(threshold) else _MIN_DETECTOR_LOGIT * weights[0])


def fit_score_table(
    face_images: Sequence[CandidateTable],
    background_images: Sequence[CandidateTable],
    *,
    portraits: Sequence[CandidateTable] = (),
    other_negatives: Sequence[CandidateTable] = (),
    gate_loss: float = DEFAULT_GATE_LOSS,
) -> dict[str, float]:
    """Return the keys of `[score]`. A network with no score head gets the weight 0.

    Each gate keeps its share of both `face_images` and `portraits`. `other_negatives`, such as
    animals, shape the weights but do not count toward the false-positive rate.
    """
    # Only face-free images give negatives: a face image may have faces that are not labeled.
    face_sets = [
        np.concatenate([table[table[:, _LABEL] > 0] for table in tables])
        for tables in (face_images, portraits)
        if tables
    ]
    rows = np.concatenate((*face_sets, *background_images, *other_negatives))
    weights = LogisticRegression().fit(rows[:, _SCORE_COLUMNS], rows[:, _LABEL]).coef_[0]

    def rate_weights(weights: NDArray[np.float64]) -> float:
        """Return the summed recalls, less a cost for the accepted `other_negatives`."""
        threshold = _fit_threshold(background_images, weights)
        recall = sum(np.mean(faces[:, _SCORE_COLUMNS] @ weights > threshold) for faces in face_sets)
        false_rate = np.mean(_compute_maxima(other_negatives, weights) > threshold)
        return float(recall - _OTHER_NEGATIVE_COST * false_rate)

    # The regression overrates size, since upside-down portraits are large. It also fits every
    # candidate, whereas only those near the threshold decide recall.
    if other_negatives and weights[1]:
        factors = product(_SHRINKAGE_FACTORS, _SHRINKAGE_FACTORS, (1,), (1,))
        weights = max((weights * factor for factor in factors), key=rate_weights)
    bias = -_fit_threshold(background_images, weights)
    accepted_sets = [faces[faces[:, _SCORE_COLUMNS] @ weights + bias > 0] for faces in face_sets]

    def compute_gate(gate_columns: list[int], gate_weights: ArrayLike, percent: float) -> float:
        sums = (faces[:, gate_columns] @ gate_weights for faces in accepted_sets if len(faces))
        return min(float(np.percentile(values, percent)) for values in sums)

    table = {"bias": bias, **dict(zip(_SCORE_KEYS, weights, strict=True))}
    table["detector_gate"] = compute_gate([_DETECTOR], [1], gate_loss)
    if table["fnm"]:
        for gate, column in (("fnm_gate", _FIRST_FNM), ("refined_gate", _LAST_FNM)):
            partial_sum = compute_gate([_DETECTOR, _SMALLNESS, column], weights[:3], _FNM_GATE_LOSS)
            table[gate] = min(bias + partial_sum, 0)
    if table["lam"]:
        table["assumed"] = np.percentile(accepted_sets[0][:, _DETECTOR], _ASSUMED_PERCENTILE)
    return table


def _read_portraits(data_root: Path) -> Iterator[ImageAnnotation]:
    """Yield the held-out training faces. MERL-RAV's are tight crops, 29% of them in profile."""
    for name, read_faces in (("merl-rav", readers.read_merl_rav), ("300w", readers.read_300w)):
        for face in read_faces(data_root, "train") if (data_root / name).is_dir() else ():
            if is_held_out(face.image_id):
                box = compute_bounding_box(face.points[np.isfinite(face.points).all(1)])
                yield ImageAnnotation(face.path, face.image_id, box[None], np.ones(1, np.float32))


def fit_score(
    model: Model, data_root: Path, gate_loss: float = DEFAULT_GATE_LOSS
) -> dict[str, float]:
    """Fit the score's weights and gates, on WIDER's `val` and on face-free images."""

    def collect_negatives(annotations: Iterable[ImageAnnotation]) -> list[CandidateTable]:
        held_out = (image for image in annotations if is_calibration_sample(image.image_id))
        return collect_candidates(model, held_out)

    portraits = list(_read_portraits(data_root))
    monkeys = readers.read_monkeys(data_root) if (data_root / "monkeys").is_dir() else ()
    return fit_score_table(
        collect_candidates(model, readers.read_wider(data_root, "val")),
        collect_negatives(readers.read_no_faces(data_root)),
        portraits=collect_candidates(model, portraits),
        other_negatives=collect_negatives(monkeys)
        + collect_candidates(model, portraits, inverted=True),
        gate_loss=gate_loss,
    )
