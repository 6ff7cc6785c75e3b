"""Statistics of labeled shapes: their mean, and estimates for points that have no label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facealign_sdk.geometry import (
    FloatArray,
    Template,
    as_complex,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
    flip_landmarks,
)
from facealign_sdk.markup import Markup
from training.datasets.labels import DataError, FaceAnnotation

_NEIGHBOR_COUNT = 12
_IMPUTED_WEIGHT = 0.3
_FILL_ITERATION_COUNT = 30


def compute_mean_shape(
    shapes: Sequence[FloatArray], markup: Markup, crop_size: int, face_size: float
) -> FloatArray:
    """Return the symmetric (N, 2) Procrustes mean, `face_size` large, centered in the crop."""
    mean = np.mean([shape - shape.mean(0) for shape in shapes], 0)
    for _ in range(3):
        template = Template(mean + flip_landmarks(mean, markup.mirror))
        mean = np.mean(
            [template.fit_to_landmarks(shape).invert().apply(shape) for shape in shapes], 0
        )
    mean += flip_landmarks(mean, markup.mirror)
    box = compute_bounding_box(mean)
    centered = (as_complex(mean) - compute_box_center(box)).view(np.float32)
    return (centered * (face_size / compute_box_size(box)) + (crop_size - 1) / 2).astype(np.float32)


def _to_points(values: NDArray[Any]) -> FloatArray:
    return values.astype(np.complex64)[:, None].view(np.float32)


def fill_unlabeled_points(faces: Sequence[FaceAnnotation]) -> list[FaceAnnotation]:
    """Replace each NaN point by that of the fitted mean shape, with a loss weight of 0.

    Crops are placed by all points, so each needs a position. The mean comes from generalized
    Procrustes analysis of the labeled points.
    """
    shapes = np.array([as_complex(face.points).ravel() for face in faces], np.complex128)
    is_labeled = np.isfinite(shapes)
    if is_labeled.all():
        return list(faces)
    if len(never_labeled := np.flatnonzero(~is_labeled.any(0))):
        raise DataError(f"no face has a position for the points {never_labeled.tolist()}")
    centroids = np.nanmean(shapes, 1, keepdims=True)
    centered = np.nan_to_num(shapes - centroids)
    norms = (np.abs(centered) ** 2).sum(1, keepdims=True)
    if not norms.all():
        raise DataError(f"{faces[int(norms.argmin())].path}: a face needs two labeled points")
    mean = centered[is_labeled.sum(1).argmax()]
    for _ in range(_FILL_ITERATION_COUNT):
        mean_centroids = (is_labeled @ mean / is_labeled.sum(1))[:, None]
        factors = (centered.conj() @ mean)[:, None] / norms
        mean = ((centered * factors + mean_centroids) * is_labeled).sum(0) / is_labeled.sum(0)
    estimates = (mean - mean_centroids) / np.where(factors == 0, 1, factors) + centroids
    return [
        replace(
            face,
            points=_to_points(shape),
            weights=(mask * (1 if face.weights is None else face.weights)).astype(np.float32),
        )
        for face, shape, mask in zip(
            faces, np.where(is_labeled, shapes, estimates), is_labeled, strict=True
        )
    ]


def impute_landmarks(
    faces: Iterable[FaceAnnotation], examples: Sequence[FloatArray], markup: Markup
) -> Iterator[FaceAnnotation]:
    """Estimate each NaN point from the most similar of the complete (N, 2) `examples`."""
    flipped = (flip_landmarks(shape, markup.mirror) for shape in examples)
    library = np.array([as_complex(shape).ravel() for shape in (*examples, *flipped)])
    library -= library.mean(1, keepdims=True)
    conjugates = library.conj()
    squares = np.abs(library) ** 2
    for face in faces:
        is_labeled = ~np.isnan(face.points[:, 0])
        if is_labeled.all():
            yield face
            continue
        mask = is_labeled.astype(np.float32)
        points = as_complex(face.points).ravel()
        centroid = points[is_labeled].mean()
        products = conjugates @ np.where(is_labeled, points - centroid, 0)
        centroids = library @ mask / mask.sum()
        norms = squares @ mask - mask.sum() * np.abs(centroids) ** 2
        costs = -(np.abs(products) ** 2) / norms
        nearest = np.argpartition(costs, _NEIGHBOR_COUNT)[:_NEIGHBOR_COUNT]
        fits = (library[nearest] - centroids[nearest, None]) * (products / norms)[nearest, None]
        estimate = fits.mean(0) + centroid
        # An imputed point takes the residuals of the labeled points near it.
        inverse_distances = 1 / (np.abs(estimate[:, None] - estimate[is_labeled]) ** 3 + 1e-3)
        estimate += inverse_distances @ (points - estimate)[is_labeled] / inverse_distances.sum(1)
        filled = _to_points(np.where(is_labeled, points, estimate))
        yield replace(face, points=filled, weights=np.maximum(mask, _IMPUTED_WEIGHT))
