"""Linear conversion of landmarks to another markup, which `projected-3d` applies to `default`."""

import numpy as np

from facealign_sdk.geometry import (
    FloatArray,
    Similarity,
    Template,
    compute_bounding_box,
    compute_box_size,
)
from facealign_sdk.markup import Markup


class ShapeFeatures:
    """The regression features of a shape."""

    def __init__(self, template: Template, markup: Markup) -> None:
        self._template = template
        (self._nose_index,) = markup.five_points[2]
        self._profile_nose_offset = compute_box_size(compute_bounding_box(template.crop_points)) / 4

    def compute_features(self, image_points: FloatArray) -> tuple[Similarity, FloatArray]:
        """Return `image_from_crop` and the (6N + 1,) features of (N, 2) landmarks.

        The features are the aligned landmarks' offsets from the template, times powers 0 to 2 of
        a yaw estimate, followed by a constant 1.
        """
        image_from_crop = self._template.fit_to_landmarks(image_points)
        offsets = image_from_crop.invert().apply(image_points) - self._template.crop_points
        yaw_ratio = offsets[self._nose_index, 0] / self._profile_nose_offset
        row = offsets.ravel()
        terms = row, row * yaw_ratio, row * yaw_ratio**2, [1]
        return image_from_crop, np.concatenate(terms, dtype=np.float32)


class Remap:
    def __init__(self, weights: FloatArray, features: ShapeFeatures) -> None:
        self._weights = weights
        self._features = features

    def convert_landmarks(self, image_points: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """Return (N, 2) landmarks and, if the weights have 3N columns, (N,) depths, in pixels."""
        image_from_crop, features = self._features.compute_features(image_points)
        values = features.dot(self._weights)
        coordinates, depth = values[: image_points.size], values[image_points.size :]
        return (
            image_from_crop.apply(coordinates.reshape(-1, 2)),
            depth * abs(image_from_crop.factor) if depth.size else None,
        )
