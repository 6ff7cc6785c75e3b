"""Loads the sources of a detector's recipe into tensors.

An anchor is the face, or the center of an image without faces, around which a tile is placed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from facealign_sdk.geometry import FloatArray, ImageArray, rescale_points
from facealign_sdk.io.images import read_image
from training.config import TrainingConfig
from training.datasets.image_store import MAX_TEXTURE_COUNT, ImageStore, build_image_store
from training.datasets.labels import DataError, ImageAnnotation, is_calibration_sample, is_held_out
from training.datasets.loading import map_in_threads
from training.datasets.patches import crop_patch, downscale_image
from training.datasets.shapes import fill_unlabeled_points
from training.datasets.sources import IMAGE_SOURCES, load_face_annotations, load_image_annotations
from training.datasets.textures import load_textures
from training.tasks.base import Tensors
from training.transforms.compositing import SCENE_FACE_COUNT, composite_scene
from training.transforms.rng import to_cumulative

_MAX_IMAGE_SIDE = 640
_MAX_BOX_COUNT = 64  # the nearest boxes that are kept for each anchor
_PADDING_BOX = 1e5, 1e5, 1, 0
_BACKGROUND_ANCHOR_SIZE = 60  # pixels
_SCENE_FACE_SIZE = 150  # pixels; sets the scales of a scene's downscaled copies
_COMPOSITED_MARGIN = 0.3  # face sizes


@dataclass(frozen=True)
class AnchorTable:
    store: ImageStore
    columns: Tensors
    """For M anchors: `image_indices` (M,); `anchors` (M, 3), x, y and size in source pixels;
    `boxes` (M, K, 4), x, y, size and validity; `is_background` and `is_scene` (M,)."""
    distribution: Tensor
    """(M,) cumulative sampling probabilities for training."""
    validation_distribution: Tensor


class _LoadedImage(NamedTuple):
    image_id: str
    image: ImageArray
    boxes: FloatArray
    """(N, 4): center x, center y, size and validity."""


def _compute_sizes(corners: FloatArray) -> FloatArray:
    return np.sqrt((corners[:, 1] - corners[:, 0]).prod(1))


def _load_image(annotation: ImageAnnotation, max_face_size: float) -> _LoadedImage:
    """Downscale to `_MAX_IMAGE_SIDE`, or until the smallest face has `max_face_size` pixels."""
    original = read_image(annotation.path)
    corners = annotation.boxes.reshape(-1, 2, 2)
    scale = _MAX_IMAGE_SIDE / max(original.shape[:2])
    if len(corners):
        scale = min(scale, max_face_size / _compute_sizes(corners).min())
    image = downscale_image(original, scale)
    old_size, new_size = ((array.shape[1], array.shape[0]) for array in (original, image))
    corners = rescale_points(corners, old_size, new_size)
    boxes = np.c_[corners.mean(1), _compute_sizes(corners), annotation.valid]
    return _LoadedImage(annotation.image_id, image, boxes)


def _load_source(
    source: str, config: TrainingConfig, data_root: Path, textures: list[ImageArray]
) -> Iterator[_LoadedImage]:
    """Yield a source's images or, if it is `composited`, scenes of its faces."""
    if source not in config.composited:
        load_image = partial(_load_image, max_face_size=config.stored_face_size)
        return map_in_threads(load_image, load_image_annotations(source, data_root), source)
    faces = fill_unlabeled_points(load_face_annotations(source, data_root))
    faces.sort(key=lambda face: is_held_out(face.image_id))
    groups = [
        group
        for _, split in groupby(faces, lambda face: is_held_out(face.image_id))
        for group in batched(split, SCENE_FACE_COUNT)
    ]

    def load_scene(index: int) -> _LoadedImage:
        patches = [
            crop_patch(read_image(face.path), face, _COMPOSITED_MARGIN, config.stored_face_size)
            for face in groups[index]
        ]
        rng = np.random.default_rng((config.seed, index))
        scene, boxes = composite_scene(patches, textures, rng)
        return _LoadedImage(groups[index][0].image_id, scene, np.insert(boxes, 3, 1, axis=1))

    return map_in_threads(load_scene, range(len(groups)), source)


def _list_anchors(loaded: _LoadedImage, min_face_size: float) -> list[dict[str, Any]]:
    boxes = loaded.boxes
    anchors = boxes[boxes[:, 2] * boxes[:, 3] >= min_face_size, :3]
    if not len(boxes):
        height, width = loaded.image.shape[:2]
        anchors = np.array([(width / 2, height / 2, _BACKGROUND_ANCHOR_SIZE)])
    rows = []
    for anchor in anchors:
        nearest = boxes[np.abs(boxes[:, :2] - anchor[:2]).max(1).argsort()[:_MAX_BOX_COUNT]]
        padded = np.tile(np.array(_PADDING_BOX, np.float32), (_MAX_BOX_COUNT, 1))
        padded[: len(nearest)] = nearest
        rows.append({"anchors": anchor, "boxes": padded, "is_background": not len(boxes)})
    return rows


def load_anchor_table(config: TrainingConfig, data_root: Path) -> AnchorTable:
    images: list[ImageArray] = []
    face_sizes: list[float] = []
    backgrounds = []
    rows = []
    source_weights = []
    textures = load_textures(config.textures, data_root) if config.textures else []
    for source, sampling_weight in config.sources.items():
        split_weights = []
        is_portrait = source not in (*IMAGE_SOURCES, *config.composited)
        for loaded in _load_source(source, config, data_root, textures):
            is_reserved = is_held_out if len(loaded.boxes) else is_calibration_sample
            is_validation = is_reserved(loaded.image_id)
            if not (anchors := _list_anchors(loaded, config.tiles.min_face_size)):
                continue
            is_scene = not is_portrait and len(loaded.boxes) > 0
            rows += [row | {"image_indices": len(images), "is_scene": is_scene} for row in anchors]
            # A crowd is sampled more often than a portrait, though not once for each face.
            split = np.array((not is_validation, is_validation))
            split_weights += [split / np.sqrt(len(anchors))] * len(anchors)
            images.append(loaded.image)
            face_sizes.append(float(loaded.boxes[:, 2].max()) if is_portrait else _SCENE_FACE_SIZE)
            if not len(loaded.boxes) and not is_validation:
                backgrounds.append(loaded.image)
        weights = np.reshape(split_weights, (-1, 2))
        source_weights.append(sampling_weight * weights / weights.sum(0).clip(min=1e-9))
    training_weights, validation_weights = torch.from_numpy(np.concatenate(source_weights)).T
    if not training_weights.any():
        raise DataError(f"the sources {list(config.sources)} hold no image to train on")
    textures = textures or backgrounds[:MAX_TEXTURE_COUNT]
    columns = {
        key: torch.from_numpy(np.array([row[key] for row in rows], np.float32)) for key in rows[0]
    }
    box_count = (columns["boxes"][..., 0] != _PADDING_BOX[0]).sum(1).max().clamp(min=1)
    columns["boxes"] = columns["boxes"][:, :box_count].contiguous()
    columns["image_indices"] = columns["image_indices"].long()
    size_ranges = config.augmentation.low_resolution_sizes
    return AnchorTable(
        build_image_store(images, face_sizes, size_ranges, textures),
        columns,
        to_cumulative(training_weights),
        to_cumulative(validation_weights if validation_weights.any() else training_weights),
    )
