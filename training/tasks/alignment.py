"""The task of FNM and LAM: predict a face's landmarks from a crop."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from facealign_sdk.geometry import FloatArray
from facealign_sdk.markup import parse_markup
from training.checkpoint import Checkpoint
from training.config import RunOptions, TrainingConfig
from training.recipe import resolve_checkpoint_path
from training.tasks import losses
from training.tasks.base import MIN_VALIDATION_BATCH_SIZE, Backend, Tensors, move_to_device
from training.tasks.face_sampler import FaceSampler
from training.tasks.face_table import load_face_table

CONFIDENCE_RADIUS = 0.05  # of the distance between the outer eye corners
_TYPICAL_EYE_DISTANCE = 0.63  # in face sizes, for a markup with no eye corners
_LOSS_UNITS_PER_FACE = 10  # so that a recipe's loss weights suit any crop size
_VALIDATION_CROP_COUNT = 1024  # for each source


def compute_loss_terms(
    config: TrainingConfig, outputs: Tensors, targets: Tensors, progress: Tensor
) -> Tensors:
    """Return each weighted loss term by name, for a batch of `FaceSampler.sample`."""
    markup = parse_markup(config.markup)
    loss = config.loss
    weights = targets["weights"]
    is_face = targets["is_face"]
    scale = _LOSS_UNITS_PER_FACE / config.face_size
    points = outputs["points"] * scale
    labels = targets["points"] * scale
    residuals = points - labels
    point_count = points.shape[1]
    distances = fit_distances = losses.compute_distances(points, labels)
    if loss.contour and (loss.curves or "jaw" in markup.regions):
        curves = loss.curves or [list(markup.regions["jaw"])]
        contour_distances = losses.compute_contour_distances(points, labels, curves)
        fit_distances = distances.lerp(contour_distances, loss.contour * (progress >= loss.warm_up))
    trained_points = loss.only or range(point_count)
    terms = {"points": losses.compute_point_loss(fit_distances, weights, trained_points)}
    if irises := markup.irises or range(len(markup), point_count):
        terms["irises"] = loss.irises * losses.compute_point_loss(distances, weights, irises)
    if loss.gaps and (pairs := markup.lids + markup.lips):
        terms["gaps"] = loss.gaps * losses.compute_pair_offset_loss(residuals, weights, pairs)
    if loss.consistency:
        consistency = losses.compute_consistency_loss(residuals, targets["crop_factors"], is_face)
        terms["consistency"] = loss.consistency * consistency
    for name in sorted(outputs.keys() & {"heat", "early_heat"}) if loss.heat else ():
        weight = loss.heat * (1 - progress if loss.heat_decay and name == "heat" else 1)
        positions = (targets["points"] + 0.5) / config.network["size"]
        terms[name] = weight * losses.compute_heatmap_loss(outputs[name], positions, weights)
    if "depth" in outputs and "depth" in targets:
        depth_loss = losses.compute_depth_loss(outputs["depth"], targets["depth"], weights)
        terms["depth"] = loss.depth * scale * depth_loss
    if "score" in outputs:
        terms["score"] = loss.score * losses.compute_score_loss(outputs["score"], is_face)
    if "visible" in outputs:
        visibility = losses.compute_visibility_loss(outputs["visible"], targets["visible"], is_face)
        terms["visible"] = loss.visible * visibility
    if "confidence" in outputs:
        eye_distances = labels.new_full((1,), _LOSS_UNITS_PER_FACE * _TYPICAL_EYE_DISTANCE)
        if markup.outer_eye_corners:
            corners = losses.select_landmarks(labels, markup.outer_eye_corners)
            eye_distances = losses.compute_distances(*corners.unbind(1))
        is_ground_truth = targets["is_ground_truth"][:, None] * (weights > 0)
        terms["confidence"] = loss.confidence * losses.compute_confidence_loss(
            outputs["confidence"], distances, CONFIDENCE_RADIUS * eye_distances, is_ground_truth
        )
    return terms


class AlignmentTask:
    template: FloatArray | None

    def __init__(self, config: TrainingConfig, options: RunOptions) -> None:
        self._config = config
        fnm = None
        if config.placed_by:
            fnm = Checkpoint.load(
                resolve_checkpoint_path(config.placed_by, options.models_directory)
            )
        table = load_face_table(config, options.data_root)
        self.backend = Backend(table.store, options)
        self.template = table.template
        self._sampler = FaceSampler(config, self.backend, table.columns, table.template, fnm)
        self._distribution = table.distribution.to(self.backend.device)
        self._validation_rows = table.validation_rows

    def sample_batch(self) -> Tensors:
        config = self._config
        view_count = 2 if config.loss.consistency else 1
        face_count = max(config.batch // view_count, 1)
        rows = self.backend.rng.sample_indices(face_count, self._distribution)
        return self._sampler.sample(rows, config.augmentation, view_count)

    def compute_loss(self, outputs: Tensors, targets: Tensors, progress: Tensor) -> Tensor:
        terms = compute_loss_terms(self._config, outputs, targets, progress)
        return torch.stack(list(terms.values())).sum()

    def validate(self, network: nn.Module) -> dict[str, float]:
        """By source: the error in percent of the face size, or the false positive percentage."""
        metrics = {
            source: self._validate_source(network, source) for source in self._validation_rows
        }
        return {source: value for source, value in metrics.items() if math.isfinite(value)}

    def _validate_source(self, network: nn.Module, source: str) -> float:
        """Return NaN if the source has no label that `network` predicts."""
        config = self._config
        batch_size = max(config.batch, MIN_VALIDATION_BATCH_SIZE)
        augmentation = replace(config.augmentation, strength=0, flip=0, misplaced=0)
        markup_count = len(parse_markup(config.markup))
        rows = self._validation_rows[source]
        self.backend.rng.set_seed("validation")
        total = count = 0.0
        for start in range(0, _VALIDATION_CROP_COUNT, batch_size):
            batch_rows = rows[(start + torch.arange(batch_size)) % len(rows)]
            batch = self._sampler.sample(batch_rows.to(self.backend.device), augmentation, 1)
            batch = move_to_device(batch, network)
            outputs = network(batch["image"])
            if batch["is_face"].any():
                errors = losses.compute_distances(outputs["points"], batch["points"])
                is_labeled = batch["weights"][:, :markup_count] > 0
                total += errors[:, :markup_count][is_labeled].sum().item() / config.face_size
                count += is_labeled.sum().item()
            elif "score" in outputs:
                total += (outputs["score"] > 0).sum().item()
                count += batch_size
        return 100 * total / count if count else math.nan
