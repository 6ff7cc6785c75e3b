"""Mines negatives for the score heads. A negative's points only place its crop."""

import cmath
import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from random import Random

from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box, compute_box_size
from facealign_sdk.inference.detector import Detector
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.io.images import load_image
from training.datasets import readers
from training.datasets.labels import FaceAnnotation, ImageAnnotation, is_calibration_sample
from training.datasets.sources import load_face_annotations
from training.pseudo_labeling.boxes import compare_boxes

_MINING_LOGIT = -2.6
_MIN_NEGATIVE_SIZE = 8  # pixels
_MAX_SCENE_FACE_COUNT = 5  # a larger crowd may have unlabeled faces


def _predict_candidates(
    pipeline: Pipeline, image: ImageArray, min_face_size: float, max_count: int
) -> Iterator[FloatArray]:
    """Yield FNM's (N, 2) points for each of the detector's strongest candidates."""
    fnm = pipeline.fnm
    detector = Detector(pipeline.model.detector)
    for candidate in detector.detect_candidates(image, min_face_size, _MINING_LOGIT)[:max_count]:
        points = fnm.predict(image, fnm.template.fit_to_box(candidate.box)).image_points
        if compute_box_size(compute_bounding_box(points)) > _MIN_NEGATIVE_SIZE:
            yield points


def _make_negative(source: ImageAnnotation | FaceAnnotation, points: FloatArray) -> FaceAnnotation:
    return FaceAnnotation(source.path, source.image_id, points, is_face=False)


def mine_backgrounds(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield the false candidates of images without faces, and one random box of each."""
    rng = Random(0)
    template = pipeline.fnm.template
    monkeys = readers.read_monkeys(data_root) if (data_root / "monkeys").exists() else ()
    for annotation in chain(readers.read_no_faces(data_root), monkeys):
        if is_calibration_sample(annotation.image_id):
            continue
        image = load_image(annotation.path)
        for min_face_size in (18, 26, 44):  # a region that is found at each scale counts thrice
            for points in _predict_candidates(pipeline, image, min_face_size, 3):
                yield _make_negative(annotation, points)
        size = 24 * 6 ** rng.random()
        x, y = (rng.uniform(0, max(length - size / 2, 1)) for length in image.shape[1::-1])
        image_from_crop = template.fit_to_box((x, y, x + size, y + size))
        yield _make_negative(annotation, image_from_crop.apply(template.crop_points))


def mine_scenes(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield the candidates in WIDER FACE that match no labeled box."""
    for annotation in readers.read_wider(data_root):
        if len(annotation.boxes) <= _MAX_SCENE_FACE_COUNT:
            for points in _predict_candidates(pipeline, load_image(annotation.path), 60, 6):
                distances, ratios = compare_boxes(compute_bounding_box(points), annotation.boxes)
                if not ((distances < 0.7) & (ratios < 2.5)).any():
                    yield _make_negative(annotation, points)


def mine_faces(pipeline: Pipeline, faces: list[FaceAnnotation]) -> Iterator[FaceAnnotation]:
    """Yield the parts of `faces` that pass for small faces, and every second face upside down."""
    for face in faces:
        box = compute_bounding_box(face.points)
        for points in _predict_candidates(pipeline, load_image(face.path), 20, 6):
            (distance,), (ratio,) = compare_boxes(compute_bounding_box(points), box[None])
            if distance < 0.45 and ratio > 2.2:
                yield _make_negative(face, points)
    rng = Random(0)
    template = pipeline.fnm.template
    for face in islice(faces, 0, None, 2):
        rotation = cmath.rect(1, math.radians(rng.uniform(145, 215)))
        image_from_crop = template.fit_to_box(compute_bounding_box(face.points), rotation)
        yield _make_negative(face, image_from_crop.apply(template.crop_points))


def mine_negatives(pipeline: Pipeline, data_root: Path) -> Iterator[FaceAnnotation]:
    yield from mine_backgrounds(pipeline, data_root)
    yield from mine_scenes(pipeline, data_root)
    profiles = load_face_annotations("merl-rav", data_root)[::8]
    yield from mine_faces(pipeline, load_face_annotations("300w", data_root) + profiles)
