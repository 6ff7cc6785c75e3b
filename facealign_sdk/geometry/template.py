"""Procrustes alignment to a mean shape."""

import math

import numpy as np

from facealign_sdk.geometry.arrays import Box, FloatArray, as_complex
from facealign_sdk.geometry.boxes import compute_bounding_box, compute_box_center, compute_box_size
from facealign_sdk.geometry.transforms import Similarity


class Template:
    """The (N, 2) positions of a face's landmarks in a crop, from which crops are placed."""

    def __init__(self, crop_points: FloatArray) -> None:
        self.crop_points = crop_points
        points = as_complex(crop_points).astype(np.complex128).ravel()
        self._centroid = complex(points.mean())
        self._rms_radius = float(points.std())
        # One product with these rows gives a shape's centroid and its correlation with this one.
        self._moment_weights = np.stack(
            (np.full(len(points), 1 / len(points)), (points - self._centroid).conj())
        )
        box = compute_bounding_box(crop_points)
        self._box_size = compute_box_size(box)
        self._box_center = compute_box_center(box)

    def fit_to_landmarks(self, image_points: FloatArray) -> Similarity:
        """Return the `image_from_crop` whose inverse best fits (N, 2) points to the template."""
        points = image_points.astype(np.float64, order="C").view(np.complex128).ravel()
        centroid, correlation = self._moment_weights.dot(points).tolist()
        squared_norm = np.vdot(points, points).item().real - len(points) * abs(centroid) ** 2
        factor = squared_norm / correlation.conjugate()
        return Similarity(factor, centroid - factor * self._centroid)

    def fit_to_box(self, image_box: Box | FloatArray, rotation: complex = 1) -> Similarity:
        """Return the `image_from_crop` that gives the template the center and size of a box.

        `rotation` is the face's roll, as a complex number of modulus 1.
        """
        factor = rotation * compute_box_size(image_box) / self._box_size
        return Similarity(factor, compute_box_center(image_box) - factor * self._box_center)

    def compute_rms_displacement(self, first: Similarity, second: Similarity) -> float:
        """Return the RMS distance between the template under two transforms, in face sizes."""
        factor = first.factor - second.factor
        centroid_offset = factor * self._centroid + first.shift - second.shift
        distance = math.hypot(abs(centroid_offset), abs(factor) * self._rms_radius)
        return distance / (abs(first.factor) * self._box_size)
