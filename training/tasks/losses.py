"""One function for each loss term. B is the batch size and N the landmark count."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


@cache
def _get_index_tensor(indices: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(indices, dtype=torch.long, device=device)


def select_landmarks(values: Tensor, indices: Sequence[int]) -> Tensor:
    """Return `values[:, indices]` with no copy to the GPU, which a CUDA graph cannot record."""
    return values.index_select(1, _get_index_tensor(tuple(indices), values.device))


def compute_distances(points: Tensor, targets: Tensor) -> Tensor:
    """Return the (...) Euclidean distances of (..., 2) points, with a finite gradient at 0."""
    return ((points - targets).square().sum(-1) + 1e-6).sqrt()


def compute_contour_distances(
    points: Tensor, targets: Tensor, curves: Sequence[Sequence[int]]
) -> Tensor:
    """Compute the (B, N) distances of Liu et al.'s contour fitting loss, for (B, N, 2) points.

    An interior point of one of `curves` is measured to the two target segments that meet at its
    target, so that it may slide along them. Every other point is measured to its target.
    """
    triples = [curve[start : start + 3] for curve in curves for start in range(len(curve) - 2)]
    previous, interior, following = zip(*triples, strict=True)
    vertices = select_landmarks(targets, interior)
    offsets = select_landmarks(points, interior) - vertices
    segment_distances = []
    for neighbors in (previous, following):
        segments = select_landmarks(targets, neighbors) - vertices
        fractions = (offsets * segments).sum(-1) / segments.square().sum(-1).clamp(min=1e-6)
        projections = fractions.detach().clamp(0, 1)[..., None] * segments
        segment_distances.append(compute_distances(offsets, projections))
    return compute_distances(points, targets).index_copy(
        1, _get_index_tensor(interior, points.device), torch.minimum(*segment_distances)
    )


def compute_point_loss(distances: Tensor, weights: Tensor, indices: Sequence[int]) -> Tensor:
    """Return the mean of the weighted (B, N) `distances` of the landmarks `indices`."""
    return select_landmarks(distances * weights, indices).mean()


def compute_pair_offset_loss(
    residuals: Tensor, weights: Tensor, pairs: Sequence[Sequence[int]]
) -> Tensor:
    """Return the mean error of the vector between each pair of landmarks, such as two eyelids.

    Args:
        residuals: (B, N, 2) predictions minus targets.
        weights: (B, N); a pair has the smaller weight of its landmarks.
    """
    first, second = zip(*pairs, strict=True)
    errors = compute_distances(
        select_landmarks(residuals, first), select_landmarks(residuals, second)
    )
    pair_weights = select_landmarks(weights, first).minimum(select_landmarks(weights, second))
    return (errors * pair_weights).mean()


def compute_consistency_loss(residuals: Tensor, crop_factors: Tensor, is_face: Tensor) -> Tensor:
    """Return the mean distance between the predictions on two crops of each face.

    Args:
        residuals: (2B, N, 2) predictions minus targets; rows 2i and 2i + 1 are one face. The
            result is in the units of row 2i.
        crop_factors: (2B,) complex scale and rotation from each crop to the face frame.
        is_face: (2B,) 0 for a negative, which has no loss.
    """
    first_from_second = crop_factors[1::2] / crop_factors[::2]
    second = torch.view_as_complex(residuals[1::2]) * first_from_second[:, None]
    distances = compute_distances(residuals[::2], torch.view_as_real(second))
    return (distances * is_face[::2, None]).mean()


def compute_heatmap_loss(log_heatmaps: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the mean cross-entropy of heatmaps with Gaussians whose deviation is one cell.

    Args:
        log_heatmaps: (B, N, S * S) log-probabilities, row by row.
        targets: (B, N, 2), from 0 to 1 across the heatmaps.
        weights: (B, N).
    """
    side_length = math.isqrt(log_heatmaps.shape[-1])
    axis = torch.arange(side_length, device=targets.device) + 0.5
    gaussians = (-0.5 * (axis - side_length * targets[..., None]) ** 2).softmax(-1)
    along_x, along_y = gaussians.unbind(2)
    rows = log_heatmaps.unflatten(-1, (side_length, side_length)) @ along_x[..., None]
    return -((rows[..., 0] * along_y).sum(-1) * weights).mean()


def compute_depth_loss(depths: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of the weighted L1 errors of (B, N) `depths`; NaN targets contribute 0."""
    return ((depths - targets.nan_to_num()).abs() * weights * targets.isfinite()).mean()


def compute_score_loss(logits: Tensor, is_face: Tensor) -> Tensor:
    """Return the cross-entropy of (B, 1) face logits with (B,) labels."""
    return binary_cross_entropy_with_logits(logits[:, 0], is_face)


def compute_visibility_loss(logits: Tensor, visible: Tensor, is_face: Tensor) -> Tensor:
    """Return the cross-entropy of (B, N) logits; NaN labels and negatives contribute 0."""
    weights = visible.isfinite() * is_face[:, None]
    return binary_cross_entropy_with_logits(logits, visible.nan_to_num(), weights)


def compute_confidence_loss(
    logits: Tensor, distances: Tensor, radii: Tensor, is_ground_truth: Tensor
) -> Tensor:
    """Return the cross-entropy of (B, N) logits with whether `distances` are within (B,) `radii`.

    Only labels with the (B, N) flag `is_ground_truth` contribute: pseudo-labels lie too close to
    a network's predictions to show how often it errs.
    """
    is_near = (distances < radii[:, None]).float()
    return binary_cross_entropy_with_logits(logits, is_near, is_ground_truth)


def compute_presence_loss(logits: Tensor, is_positive: Tensor, weights: Tensor) -> Tensor:
    """Return a detector's focal loss (gamma 1) on (B, cells) logits, summed over each tile."""
    losses = binary_cross_entropy_with_logits(logits, is_positive, weights, reduction="none")
    return (losses * (logits.sigmoid() - is_positive).abs()).sum() / len(logits)


def compute_box_loss(boxes: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the L1 loss of (B, cells, 3) offsets and log sizes, summed over each tile."""
    return ((boxes - targets).abs().sum(-1) * weights).sum() / len(boxes)
