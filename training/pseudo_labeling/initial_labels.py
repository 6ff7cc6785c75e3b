"""Gives the faces of unlabeled sets their first landmarks, with an exported model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import (
    Box,
    ImageArray,
    Similarity,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.io.images import load_image
from facealign_sdk.markup import IBUG68
from training.datasets import readers
from training.datasets.labels import DataError, FaceAnnotation
from training.pseudo_labeling.boxes import compare_boxes

VIEW_FACTORS = 0.96 + 0.04j, 1.04 - 0.04j  # scales and rotations about the crop's center
_PORTRAIT_BOX = 0.15, 0.22, 0.85, 0.92  # fractions of the image's width and height
_MIN_WIDER_FACE_SIZE = 20
_MAX_FACES_PER_IMAGE = 12  # or a few crowds would be most of the set
_MIN_MEAN_WEIGHT = 0.15
_LASH_LINE = 0.7  # a closed eye's position between the upper and lower lids that a model predicts


def label_face(pipeline: Pipeline, path: Path, image: ImageArray, box: Box) -> FaceAnnotation:
    """Average LAM's predictions on four views. Each point's weight grows with its confidence."""
    lam = pipeline.lam
    center = compute_box_center(compute_bounding_box(lam.template.crop_points))
    image_from_crop = lam.template.fit_to_landmarks(pipeline.align_box(image, box).landmarks)
    points = []
    confidences = []
    for factor in VIEW_FACTORS:
        view = image_from_crop.compose(Similarity(factor, center * (1 - factor)))
        prediction = lam.average_with_flip(image, lam.predict(image, view), IBUG68)
        if prediction.confidence is None:
            raise DataError("labeling needs a model whose LAM has a confidence head")
        points.append(prediction.image_points[: len(IBUG68)])
        confidences.append(prediction.confidence)
    weights = np.clip(1.5 * np.mean(confidences, 0), 0.1, 1)
    return FaceAnnotation(
        path, path.stem, np.mean(points, 0), weights=weights, is_pseudo_labeled=True
    )


def _label_portrait(pipeline: Pipeline, path: Path) -> FaceAnnotation:
    image = load_image(path)
    box = np.tile(image.shape[1::-1], 2) * _PORTRAIT_BOX
    return label_face(pipeline, path, image, box.tolist())


def label_fairface(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    for path, _ in readers.read_fairface(data_root):
        yield _label_portrait(pipeline, path)


def label_masked(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    for path in readers.list_images(data_root / "masked").values():
        yield _label_portrait(pipeline, path)


def label_closed_eyes(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    """Label each face, then close its lids."""
    upper, lower = np.transpose(IBUG68.lids)
    eyes = [*IBUG68.regions["left_eye"], *IBUG68.regions["right_eye"]]
    for path in readers.read_closed_eyes(data_root):
        face = _label_portrait(pipeline, path)
        points = face.points
        points[upper] = points[lower] = points[upper] + _LASH_LINE * (points[lower] - points[upper])
        visible = np.full(len(IBUG68), np.nan, np.float32)
        assert face.weights is not None
        visible[eyes] = face.weights[eyes] = 1
        yield replace(face, visible=visible)


def label_wider_faces(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    for annotation in readers.read_wider(data_root):
        valid_boxes = annotation.boxes[annotation.valid > 0]
        boxes = [box for box in valid_boxes if compute_box_size(box) >= _MIN_WIDER_FACE_SIZE]
        image = load_image(annotation.path)
        for box in boxes[:_MAX_FACES_PER_IMAGE]:
            face = label_face(pipeline, annotation.path, image, box)
            (distance,), (ratio,) = compare_boxes(compute_bounding_box(face.points), box[None])
            assert face.weights is not None
            # WIDER also boxes the backs of heads, which would teach the score that ears are faces.
            if distance < 0.3 and ratio < 1.5 and face.weights.mean() > _MIN_MEAN_WEIGHT:
                yield face
