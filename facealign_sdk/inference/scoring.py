"""Fusion of the networks' logits into a face's score."""

import math
from dataclasses import replace

from facealign_sdk.inference.config import MAX_THRESHOLD_OFFSET, SMALL_FACE_SIZES
from facealign_sdk.model.loader import Model
from facealign_sdk.model.manifest import ScoreConfig


def compute_smallness(face_size: float) -> float:
    """Return the factor of `ScoreConfig.small_face` for a face of `face_size` pixels.

    >>> [compute_smallness(size) for size in (10, 24, 36, 48, 200)]
    [1.0, 1.0, 0.5, 0.0, 0.0]
    """
    low, high = SMALL_FACE_SIZES
    return min(max((high - face_size) / (high - low), 0.0), 1.0)


def compute_prior_logit(weights: ScoreConfig, detector_logit: float, face_size: float) -> float:
    """Return the part of a score's logit that is known before FNM runs."""
    size_term = weights.small_face * compute_smallness(face_size)
    return weights.bias + weights.detector * detector_logit + size_term


def remove_size_term(model: Model) -> Model:
    """Return `model` with no `small_face` in its score, sharing the same sessions."""
    return replace(model, score=replace(model.score, small_face=0))


def compute_sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)  # `math.exp` would overflow


def compute_threshold_offset(min_score: float) -> float:
    """Return the logits by which a `min_score` under 0.5 lowers the early stages' gates."""
    odds = (1 - min_score) / max(min_score, 1e-6)
    return min(math.log(max(odds, 1)), MAX_THRESHOLD_OFFSET)
