"""Relabels faces with large networks: the mean of all teachers on two crops and their flips."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from facealign_sdk.geometry import (
    FloatArray,
    Template,
    compute_bounding_box,
    compute_box_size,
    get_crop_center,
    make_centered_transform,
    warp_crop,
)
from facealign_sdk.io.images import read_image
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.terms import make_unrecorded_terms, merge_terms
from training.checkpoint import Checkpoint
from training.datasets import teacher_labels
from training.datasets.labels import DataError, FaceAnnotation
from training.datasets.sources import get_source_terms, load_face_annotations
from training.networks.heatmap import HeatmapModel
from training.pseudo_labeling.initial_labels import VIEW_FACTORS
from training.tasks.base import Tensors, move_to_device

SOURCES = "300w", "300w-lp", "merl-rav", "masked", "fairface", "wider-faces"
MAX_SPREAD = 0.03  # face sizes; a face whose views disagree by more is dropped
_BATCH_SIZE = 64


def _crop_views(teachers: Sequence[Checkpoint], faces: Sequence[FaceAnnotation]) -> list[Tensors]:
    """Return a batch for each teacher: `image` and its (B, 2, 3) `image_from_crop`."""
    samples = [
        (image, face)
        for path, group in groupby(faces, lambda face: face.path)
        for image in [read_image(path)]
        for face in group
    ]
    batches = []
    for teacher in teachers:
        template = Template(np.array(teacher.template, np.float32)[: len(IBUG68)])
        size = teacher.stage["network"]["size"]
        views = [make_centered_transform(f, get_crop_center(size), size) for f in VIEW_FACTORS]
        crops = []
        matrices = []
        for image, face in samples:
            for view in views:
                image_from_crop = template.fit_to_landmarks(face.points).compose(view)
                crops.append(warp_crop(image, image_from_crop, size, teacher.stage["max_halvings"]))
                matrices.append(image_from_crop.to_matrix())
        batches.append(
            {
                "image": torch.from_numpy(np.array(crops)),
                "image_from_crop": torch.from_numpy(np.array(matrices, np.float32)),
            }
        )
    return batches


@torch.no_grad()
def _predict_batch(teacher: Checkpoint, batch: Tensors) -> FloatArray:
    """Return (faces, views, N, 4): x and y in the image, `confidence` and `visible`."""
    batch = move_to_device(batch, teacher.network)
    crops = batch["image"]
    matrices = batch["image_from_crop"]

    def predict_crops(crops: Tensor) -> Tensor:
        with torch.autocast(crops.device.type, torch.bfloat16, enabled=crops.is_cuda):
            outputs = teacher.network(crops)
        probabilities = torch.stack((outputs["confidence"], outputs["visible"]), -1).sigmoid()
        return torch.cat((outputs["points"], probabilities), -1)

    flipped = predict_crops(crops.flip(2))
    flipped = flipped[:, [*IBUG68.mirror, *reversed(range(len(IBUG68), flipped.shape[1]))]]
    flipped[..., 0] = crops.shape[2] - 1 - flipped[..., 0]
    values = torch.stack((predict_crops(crops), flipped))
    values[..., :2] = values[..., :2] @ matrices[..., :2].mT + matrices[:, None, :, 2]
    return (
        values.transpose(0, 1).reshape(-1, 2 * len(VIEW_FACTORS), *values.shape[2:]).cpu().numpy()
    )


def _predict_views(
    teachers: Sequence[Checkpoint], faces: Sequence[FaceAnnotation], worker_count: int
) -> FloatArray:
    """Return `_predict_batch` for all `faces`, averaged over the points that all teachers have."""
    loader = DataLoader(
        list(batched(faces, _BATCH_SIZE)),  # type: ignore[arg-type, var-annotated]
        batch_size=None,
        num_workers=worker_count,
        collate_fn=partial(_crop_views, teachers),
        multiprocessing_context="fork" if worker_count else None,
    )
    point_count = min(len(teacher.template or ()) for teacher in teachers)
    results = []
    for batches in tqdm(loader, disable=None, leave=False):
        predictions = map(_predict_batch, teachers, batches)
        results.append(np.mean([values[:, :, :point_count] for values in predictions], 0))
    return np.concatenate(results)


def generate_pseudo_labels(
    teachers: Sequence[Checkpoint], faces: Sequence[FaceAnnotation], worker_count: int = 0
) -> tuple[FloatArray, FloatArray]:
    """Predict twice: the first round's points place the crops of the second.

    Returns:
        (M, N, 4) x, y, `confidence` and `visible`, and (M,) spreads: the mean distance of the
        views from their mean, in face sizes.
    """
    for teacher in teachers:
        point_count = len(teacher.template or ())
        if not isinstance(teacher.network, HeatmapModel) or point_count not in {68, 70}:
            kind = teacher.stage["network"]["kind"]
            raise DataError(f"a teacher needs heatmaps of 68 or 70 points, got a {kind} network")
    for _ in range(2):
        views = _predict_views(teachers, faces, worker_count)
        means = views.mean(1)
        landmarks = means[:, : len(IBUG68), :2]
        faces = [replace(face, points=shape) for face, shape in zip(faces, landmarks, strict=True)]
    sizes = [compute_box_size(compute_bounding_box(shape)) for shape in landmarks]
    spreads = np.linalg.norm((views - means[:, None])[..., :2], axis=-1).mean((1, 2)) / sizes
    return means, spreads.astype(np.float32)


def relabel_source(
    teachers: Sequence[Checkpoint], data_root: Path, source: str, worker_count: int = 0
) -> int:
    """Write the labels of `source`'s faces whose views agree, and return their count."""
    faces = load_face_annotations(source, data_root, len(IBUG68))
    predictions, spreads = generate_pseudo_labels(teachers, faces, worker_count)
    indices = np.flatnonzero(spreads < MAX_SPREAD)
    paths = [faces[index].path for index in indices]
    records = (teacher.terms or make_unrecorded_terms("a teacher") for teacher in teachers)
    terms = merge_terms(get_source_terms(source, data_root), *records)
    teacher_labels.write_predictions(data_root, source, paths, predictions[indices], terms)
    return len(indices)
