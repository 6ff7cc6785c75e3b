"""Samples augmented face crops, with their targets."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from facealign_sdk.geometry import FloatArray, as_complex, get_crop_center
from facealign_sdk.markup import IBUG68, parse_markup
from training.checkpoint import Checkpoint
from training.config import AugmentationConfig, JitterConfig, TrainingConfig
from training.datasets.labels import DataError
from training.tasks.base import Backend, Tensors
from training.tasks.losses import select_landmarks
from training.transforms.deformation import deform_points, sample_waves
from training.transforms.occlusion import Occlusion, is_occluded, locate_masks, sample_occlusion
from training.transforms.parameters import CropParameters, Source, count_halvings
from training.transforms.photometry import Photometry, sample_photometry
from training.transforms.placement import (
    Placement,
    PlacementSampler,
    compute_boxes,
    misplace_crops,
)

type Appearance = tuple[Source, Occlusion, Photometry]

_TRUNCATED_SIDE_PROBABILITY = 0.3
_UNBOUNDED_EXTENT = 1000  # face sizes


def _repeat_rows(values: Any, repeat_count: int) -> Any:
    """Repeat each row of a tensor, or of each tensor in a named tuple, consecutively."""
    if isinstance(values, Tensor):
        return torch.stack([values] * repeat_count, 1).flatten(0, 1)
    return type(values)(*(_repeat_rows(field, repeat_count) for field in values))


class _Cropper:
    """Places and renders the crops of one network."""

    def __init__(
        self,
        backend: Backend,
        template: FloatArray,
        crop_size: int,
        max_halvings: int,
        jitter: list[JitterConfig],
    ) -> None:
        self.center = get_crop_center(crop_size)
        offsets = as_complex(template).ravel() - self.center
        self.placements = PlacementSampler(backend.rng, jitter, torch.from_numpy(offsets))
        self._render = backend.create_renderer(crop_size, max_halvings)
        self._max_halvings = max_halvings

    def render(self, placement: Placement, appearance: Appearance) -> Tensor:
        downscales = placement.factors.abs() * appearance[0].source_from_face[:, 1]
        halving_counts = count_halvings(downscales, self._max_halvings)
        return self._render(CropParameters(placement.to_matrices(), halving_counts, *appearance))


class _FnmPredictor:
    """Runs the frozen network `placed_by` on a randomly perturbed box, as the runtime would."""

    def __init__(self, backend: Backend, checkpoint: Checkpoint, point_count: int) -> None:
        stage = checkpoint.stage
        jitter = [JitterConfig(**row) for row in stage.get("jitter", ()) if row.get("on_box")]
        if not jitter or len(checkpoint.template or ()) != point_count:
            raise DataError(f"`placed_by` must name an FNM with {point_count} points")
        template = np.array(checkpoint.template, np.float32)
        self._network = checkpoint.network.to(backend.device)
        self._cropper = _Cropper(
            backend, template, stage["network"]["size"], stage["max_halvings"], jitter
        )

    def predict(self, points: Tensor, is_face: Tensor, appearance: Appearance) -> Tensor:
        """Return the (B, N) complex predictions for the true `points`, both in the face frame."""
        placement = self._cropper.placements.sample(points, is_face)
        crop_points = self._network(self._cropper.render(placement, appearance))["points"]
        return placement.apply(torch.view_as_complex(crop_points) - self._cropper.center)


class FaceSampler:
    def __init__(
        self,
        config: TrainingConfig,
        backend: Backend,
        columns: Tensors,
        template: FloatArray,
        fnm: Checkpoint | None = None,
    ) -> None:
        """`columns` and `template` are those of the `FaceTable` whose images `backend` holds."""
        self._config = config
        self._rng = backend.rng
        self._store = backend.store
        self._columns = {key: values.to(backend.device) for key, values in columns.items()}
        self._markup = parse_markup(config.markup)
        markup_count = len(self._markup)
        mirror = [*self._markup.mirror, *reversed(range(markup_count, len(template)))]
        self._orders = torch.tensor([range(len(template)), mirror], device=backend.device)
        self._cropper = _Cropper(
            backend,
            template[:markup_count],
            config.network["size"],
            config.max_halvings,
            config.jitter,
        )
        self._fnm = None if fnm is None else _FnmPredictor(backend, fnm, markup_count)

    @torch.no_grad()
    def sample(self, rows: Tensor, augmentation: AugmentationConfig, view_count: int) -> Tensors:
        """Return `view_count` consecutive crops of each face, which differ only in placement.

        Returns:
            `image` (B, size, size, 3) uint8; `points` (B, N, 2) and any `depth` in crop pixels;
            `crop_factors` (B,) complex scale and rotation from the crop to the face frame; and the
            table's other columns.
        """
        batch, appearance = self._sample_faces(rows, augmentation)
        if view_count > 1:
            batch = {key: _repeat_rows(values, view_count) for key, values in batch.items()}
            source, occlusion, photometry = (_repeat_rows(part, view_count) for part in appearance)
            appearance = source, occlusion, photometry
        face_points = torch.view_as_complex(batch["points"])
        landmarks = face_points[:, : len(self._markup)]
        is_face = batch["is_face"]
        fnm_points = self._fnm.predict(landmarks, is_face, appearance) if self._fnm else None
        placement = self._cropper.placements.sample(landmarks, is_face, fnm_points)
        if self._config.shear:
            placement = self._cropper.placements.add_shear(placement, landmarks, self._config.shear)
        is_misplaced = batch.pop("is_misplaced")
        if augmentation.misplaced:
            placement = misplace_crops(self._rng, augmentation, placement, is_misplaced)
        is_face = is_face - is_misplaced
        crop_points = placement.invert().apply(face_points) + self._cropper.center
        if "depth" in batch:
            batch["depth"] = batch["depth"] / placement.factors.abs()[:, None]
        return batch | {
            "image": self._cropper.render(placement, appearance),
            "points": torch.view_as_real(crop_points),
            "crop_factors": placement.factors,
            "weights": batch["weights"] * is_face[:, None],
            "is_face": is_face,
        }

    def _sample_faces(
        self, rows: Tensor, augmentation: AugmentationConfig
    ) -> tuple[Tensors, Appearance]:
        """Sample all but the placement. The returned `points` are in the face frame."""
        rng = self._rng
        count = len(rows)
        strength = augmentation.strength
        batch = {key: values[rows] for key, values in self._columns.items()}
        centers, sizes = compute_boxes(
            torch.view_as_complex(batch["points"])[:, : len(self._markup)]
        )
        centers = torch.view_as_real(centers)
        is_flipped = rng.sample_flags(count, augmentation.flip)
        order = self._orders[is_flipped.long()]
        stretches = rng.sample_normal(count, std=augmentation.stretch_std)
        stretches *= rng.sample_flags(count, augmentation.stretch * strength)
        face_scales = torch.stack((sizes * stretches.exp() * (1 - 2 * is_flipped), sizes), 1)
        source = self._sample_source(rows, augmentation, centers, face_scales)
        points = (batch["points"] - centers[:, None]) / face_scales[:, None]
        points = points.gather(1, order[..., None].expand(-1, -1, 2))
        if self._config.bending:
            points = deform_points(points, source.waves)

        masks = None
        if augmentation.masks and (self._markup == IBUG68 or self._markup.ibug68):
            ibug_points = select_landmarks(points, self._markup.ibug68 or range(len(IBUG68)))
            masks = locate_masks(ibug_points), torch.ones_like(sizes)
        occlusion = sample_occlusion(
            rng,
            augmentation,
            self._config.occlusion,
            rng.sample_uniform(count, low=70, high=150),
            len(self._store.textures),
            masks,
        )
        is_low_key = rng.sample_flags(count, augmentation.low_key * strength)
        is_covered = is_occluded(points[..., 0], points[..., 1], occlusion.shapes)
        batch |= {
            "points": points,
            "weights": batch["weights"].gather(1, order),
            "visible": batch["visible"].gather(1, order).masked_fill(is_covered, 0),
            "is_misplaced": batch["is_face"] * rng.sample_flags(count, augmentation.misplaced),
        }
        if "depth" in batch:
            batch["depth"] = batch["depth"].gather(1, order) * (stretches / 2).exp()[:, None]
        return batch, (source, occlusion, sample_photometry(rng, augmentation, is_low_key))

    def _sample_source(
        self, rows: Tensor, augmentation: AugmentationConfig, centers: Tensor, face_scales: Tensor
    ) -> Source:
        """`centers` and `face_scales`, both (B, 2), map the face frame to source pixels."""
        rng = self._rng
        count = len(rows)
        strength = augmentation.strength
        # A third of the crops that reach one downscaled copy go on to the next.
        quantiles = rng.sample_uniform(count)
        levels = torch.zeros_like(rows)
        for level in range(self._store.layouts.shape[1] - 1):
            levels += quantiles < augmentation.low_resolution * strength / 3**level
        layouts = self._store.layouts[rows, levels]
        level_scales = self._store.scales[rows, levels]
        centers = (centers + 0.5) * level_scales - 0.5
        face_scales = face_scales * level_scales
        face_sizes = face_scales[:, 1:]

        is_truncated = rng.sample_flags(count, augmentation.truncation * strength)[:, None]
        is_side_truncated = (
            rng.sample_uniform(count, 4) < is_truncated * _TRUNCATED_SIDE_PROBABILITY
        )
        extents = rng.sample_uniform(count, 4, low=0.2, high=0.7)
        extents = torch.where(is_side_truncated, extents, _UNBOUNDED_EXTENT) * face_sizes
        minimums = (centers - extents[:, :2]).clamp(min=-0.5)
        maximums = (centers + extents[:, 2:]).minimum(layouts[:, 1:] - 0.5)
        blur_scales = rng.sample_flags(count, augmentation.blur * strength)[:, None] * face_sizes
        return Source(
            layouts,
            torch.cat((face_scales, centers), 1),
            torch.cat((minimums, maximums), 1),
            sample_waves(rng, count, self._config.bending * strength, augmentation.bending_std),
            rng.sample_normal(count, 2, 2, std=augmentation.blur_std) * blur_scales[..., None],
        )
