"""Fits a mesh model's pose and score, from material that allows commercial use."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from facealign_sdk.io.images import read_image
from facealign_sdk.markup import MESH478
from facealign_sdk.model.loader import Model
from facealign_sdk.model.terms import serialize_terms
from training.datasets import coco_photos, mesh_labels
from training.datasets.labels import ImageAnnotation, is_calibration_sample
from training.datasets.sources import get_source_terms
from training.fitting.pose import FLIP_X, Array, fit_pose_weights
from training.fitting.scoring import DEFAULT_GATE_LOSS, collect_candidates, fit_score_table

_MAX_POSE_FACE_COUNT = 8000
_PHOTO_SIDE = 560  # pixels; the longer side at which the rate of false faces is measured


def align_meshes(meshes: Array) -> tuple[Array, Array]:
    """Run generalized Procrustes analysis on (F, N, 3) meshes.

    Returns:
        The symmetric (N, 3) mean, in the meshes' mean orientation, with the outer eye corners at
        (-0.5, 0, 0) and (0.5, 0, 0); and the (F, 4, 2) projections of its axes and origin.
    """
    centroids = meshes.mean(1, keepdims=True)
    centered = meshes - centroids
    mean = centered.mean(0)
    corners = list(MESH478.outer_eye_corners)
    for _ in range(3):
        mean = mean + mean[list(MESH478.mirror)] * FLIP_X
        mean /= np.linalg.norm(np.subtract(*mean[corners]))
        left, singular_values, right = np.linalg.svd(mean.T @ centered)
        axes = left @ right * (singular_values.sum(1) / (mean**2).sum())[:, None, None]
        fitted_mean = mean
        mean = (centered @ np.linalg.inv(axes)).mean(0)
    eye_midpoint = fitted_mean[corners].mean(0)
    origins = centroids + eye_midpoint[None] @ axes
    return fitted_mean - eye_midpoint, np.concatenate((axes, origins), 1)[..., :2]


def fit_mesh_pose(data_root: Path) -> dict[str, Any]:
    """Fit the pose weights and the mean face to MediaPipe's meshes, whose depths give the poses."""
    _, meshes = mesh_labels.read_labels(data_root, mesh_labels.FACES)
    meshes = meshes[:_MAX_POSE_FACE_COUNT].astype(np.float64)
    mean_face, cameras = align_meshes(meshes)
    return {
        "weights": fit_pose_weights(meshes[..., :2], cameras, MESH478).round(8).tolist(),
        "mean_face": mean_face.round(4).tolist(),
        "terms": serialize_terms(get_source_terms(mesh_labels.FACES, data_root)),
    }


def _write_resized(photos: Iterable[ImageAnnotation], directory: Path) -> Iterator[ImageAnnotation]:
    """Yield each photo, resized, as one reused file."""
    path = directory / "photo.bmp"
    for photo in photos:
        image = read_image(photo.path)
        scale = _PHOTO_SIDE / max(image.shape[:2])
        resized = cv2.resize(image, None, None, scale, scale, cv2.INTER_CUBIC)
        Image.fromarray(resized).save(path)
        yield ImageAnnotation(path, photo.image_id, photo.boxes * scale, photo.valid)


def fit_mesh_score(
    model: Model, data_root: Path, gate_loss: float = DEFAULT_GATE_LOSS
) -> dict[str, float]:
    """Fit the score's weights and gates, on the photos of COCO that no score head trains on.

    Composited faces would not do: the networks score them far higher than faces in real scenes.
    """
    photos = coco_photos.read_coco_photos(data_root)
    reserved = [photo for photo in photos if is_calibration_sample(photo.image_id)]
    people = [photo for photo in reserved if len(photo.boxes)]
    backgrounds = (photo for photo in reserved if not len(photo.boxes))
    with tempfile.TemporaryDirectory() as name:
        return fit_score_table(
            collect_candidates(model, _write_resized(people, Path(name))),
            collect_candidates(model, _write_resized(backgrounds, Path(name))),
            gate_loss=gate_loss,
            other_negatives=collect_candidates(
                model, _write_resized(people, Path(name)), inverted=True
            ),
        )
