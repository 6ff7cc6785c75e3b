"""Loads the sources of a landmark network's recipe into tensors."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    Template,
    compute_bounding_box,
    compute_box_size,
)
from facealign_sdk.markup import IBUG68, Markup, parse_markup
from training.config import TrainingConfig
from training.datasets.balancing import compute_expression_weights, compute_rarity_weights
from training.datasets.image_store import ImageStore, build_image_store
from training.datasets.labels import DataError, FaceAnnotation, is_held_out
from training.datasets.loading import map_in_threads
from training.datasets.patches import Patch, load_patches
from training.datasets.shapes import compute_mean_shape, fill_unlabeled_points
from training.datasets.sources import is_drawn_with_glasses, load_face_annotations
from training.datasets.textures import crop_corner_textures, load_textures
from training.tasks.base import Tensors
from training.transforms.compositing import composite_patch
from training.transforms.glasses import draw_glasses
from training.transforms.rng import to_cumulative
from training.transforms.winks import synthesize_wink

_MIN_MARGIN = 0.7  # face sizes of context that are stored on each side of a face
_JITTER_ALLOWANCE = 1.25  # a crop's extent, relative to its median, that the context covers


@dataclass(frozen=True)
class FaceTable:
    """M faces with N points, which include the irises if those are trained."""

    store: ImageStore
    columns: Tensors
    """`points` (M, N, 2) in source pixels; `weights`, `visible` (M, N); `is_face`,
    `is_ground_truth` (M,); if any face has it, `depth` (M, N) in face sizes, or NaN."""
    template: FloatArray
    """(N, 2) mean shape in crop pixels."""
    distribution: Tensor
    """(M,) cumulative sampling probabilities; held-out faces have none."""
    validation_rows: dict[str, Tensor]
    """The indices of each source's held-out faces."""


def _load_source(source: str, config: TrainingConfig, data_root: Path) -> list[Patch]:
    point_count = len(parse_markup(config.markup))
    faces = fill_unlabeled_points(load_face_annotations(source, data_root, point_count))
    # A crop spans many face sizes if the markup covers little of the face.
    crop_extent = config.network["size"] / config.face_size * max(row.zoom for row in config.jitter)
    margin = max(_MIN_MARGIN, (_JITTER_ALLOWANCE * crop_extent - 1) / 2)
    max_face_size = config.stored_face_size * (1 + 2 * _MIN_MARGIN) / (1 + 2 * margin)
    patches = load_patches(faces, source, margin, max(max_face_size, config.face_size))
    if is_drawn_with_glasses(source, data_root):
        rng = np.random.default_rng(config.seed)
        return [draw_glasses(patch, rng) for patch in patches]
    return patches


def _append_irises(points: FloatArray, irises: FloatArray | None = None) -> FloatArray:
    """Extend iBUG's (68, 2) `points` with `irises`, or with the eye centers."""
    if irises is None:
        irises = np.array([points[list(eye)].mean(0) for eye in IBUG68.five_points[:2]])
    return np.vstack((points, irises))


def _build_columns(faces: list[FaceAnnotation], has_irises: bool) -> Tensors:
    ones = np.ones(len(faces[0].points), np.float32)
    points = [face.points for face in faces]
    weights = np.array([ones if face.weights is None else face.weights for face in faces])
    visible = np.array([ones * np.nan if face.visible is None else face.visible for face in faces])
    if has_irises:
        points = [_append_irises(face.points, face.irises) for face in faces]
        weights = np.c_[weights, [[face.irises is not None] * 2 for face in faces]]
        visible = np.c_[visible, np.full((len(faces), 2), np.nan)]
    columns = {
        "points": points,
        "weights": weights,
        "visible": visible,
        "is_face": [face.is_face for face in faces],
        "is_ground_truth": [face.is_face and not face.is_pseudo_labeled for face in faces],
    }
    if any(face.depth is not None for face in faces):
        columns["depth"] = [ones * np.nan if face.depth is None else face.depth for face in faces]
    return {key: torch.from_numpy(np.array(values, np.float32)) for key, values in columns.items()}


def _compute_sampling_weights(
    source: str, faces: list[FaceAnnotation], config: TrainingConfig, template: FloatArray
) -> FloatArray:
    """Return (M,) weights that sum to the source's own, or to 0 if all faces are held out."""
    shapes = np.array([face.points for face in faces])
    weights = np.array([not is_held_out(face.image_id) for face in faces], np.float32)
    if source in config.balanced:
        weights *= compute_rarity_weights(shapes, Template(template))
    if source in config.expression_balanced:
        indices = parse_markup(config.markup).ibug68 or range(len(IBUG68))
        weights *= compute_expression_weights(shapes[:, indices])
    return config.sources[source] * weights / max(float(weights.sum()), 1)


def _composite_patches(patches: list[Patch], textures: list[ImageArray], seed: int) -> None:
    """Replace each patch in place, which frees the original."""

    def composite(index: int) -> None:
        rng = np.random.default_rng((seed, index))
        patches[index] = composite_patch(patches[index], textures, rng)

    list(map_in_threads(composite, range(len(patches)), "compositing"))


def _check_markup(config: TrainingConfig, markup: Markup) -> None:
    has_ibug_points = markup == IBUG68 or markup.ibug68
    if not has_ibug_points and (sources := config.sources.keys() & config.expression_balanced):
        raise DataError(f"`expression_balanced` needs iBUG's 68 points, and names {sources}")


def load_face_table(config: TrainingConfig, data_root: Path) -> FaceTable:
    """Load all sources. The training faces of the first give the mean shape and the wink donors."""
    markup = parse_markup(config.markup)
    _check_markup(config, markup)
    patches = {source: _load_source(source, config, data_root) for source in config.sources}
    first_source = next(iter(patches))
    donors = [patch for patch in patches[first_source] if not is_held_out(patch.face.image_id)]
    if not donors:
        raise DataError(f"the source {first_source!r} has only held-out faces: add more images")
    template = compute_mean_shape(
        [patch.face.points for patch in donors], markup, config.network["size"], config.face_size
    )
    rng = Random(config.seed)
    for source in sorted(patches.keys() & config.winks):
        closed = patches[source] * config.augmentation.wink_count
        patches[source] += [synthesize_wink(patch, donors, markup, rng) for patch in closed]
    if config.textures:
        textures = load_textures(config.textures, data_root)
    else:
        textures = crop_corner_textures([patch.image for patch in donors])
    del donors
    for source in patches.keys() & config.composited:
        _composite_patches(patches[source], textures, config.seed)

    images = []
    faces: list[FaceAnnotation] = []
    sampling_weights = []
    validation_rows = {}
    for source in config.sources:
        source_images, source_faces = map(list, zip(*patches.pop(source), strict=True))
        sampling_weights.append(_compute_sampling_weights(source, source_faces, config, template))
        if rows := [row for row, face in enumerate(source_faces) if is_held_out(face.image_id)]:
            validation_rows[source] = len(faces) + torch.tensor(rows)
        images += source_images
        faces += source_faces
    del source_images  # so that packing frees each image

    face_sizes = [compute_box_size(compute_bounding_box(face.points)) for face in faces]
    has_irises = (
        config.loss.irises > 0
        and markup == IBUG68
        and any(face.irises is not None for face in faces)
    )
    return FaceTable(
        build_image_store(images, face_sizes, config.augmentation.low_resolution_sizes, textures),
        _build_columns(faces, has_irises),
        _append_irises(template) if has_irises else template,
        to_cumulative(torch.from_numpy(np.concatenate(sampling_weights))),
        validation_rows,
    )
