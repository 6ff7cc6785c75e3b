"""Platt scaling of `Face.confidence`: the `[confidence]` table of `model.toml`."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import nn

from facealign_sdk import Aligner
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from training.datasets import readers
from training.datasets.labels import is_held_out
from training.networks.heatmap import HeatmapModel
from training.tasks.alignment import CONFIDENCE_RADIUS

_CONFIDENCE_INDEX = 2  # among the head's four values for a point


def fit_confidence(model: Model, data_root: Path) -> dict[str, float]:
    """Fit `scale` and `bias` on 300-W's held-out faces, to a model exported without the table."""
    aligner, confidences, labels = Aligner(model), [], []
    for annotation in readers.read_300w(data_root):
        if is_held_out(annotation.image_id):
            points = annotation.points
            (face,) = aligner.detect(annotation.path, compute_bounding_box(points)[None])
            eye_distance = np.linalg.norm(np.subtract(*points[list(IBUG68.outer_eye_corners)]))
            errors = np.linalg.norm(face.landmarks - points, axis=1)
            confidences.append(face.confidence)
            labels.append(errors < CONFIDENCE_RADIUS * eye_distance)
    logits = logit(np.array(confidences).clip(1e-6, 1 - 1e-6)).reshape(-1, 1)
    regression = LogisticRegression().fit(logits, np.ravel(labels))
    return {"scale": regression.coef_.item(), "bias": regression.intercept_.item()}


@torch.no_grad()
def apply_confidence_calibration(network: nn.Module, scale: float = 1, bias: float = 0) -> None:
    """Change the head in place, so that its confidence logit becomes `scale * logit + bias`."""
    if not isinstance(network, HeatmapModel):
        raise TypeError(f"[confidence] needs a heat-map network, not {type(network).__name__}")
    network.local_head[:, _CONFIDENCE_INDEX] *= scale
    network.global_head.weight[_CONFIDENCE_INDEX::4] *= scale
    network.global_head.bias[_CONFIDENCE_INDEX::4].mul_(scale).add_(bias)
