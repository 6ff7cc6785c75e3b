"""A 3D shape model, learned from 300W-LP's rotated views, that imputes self-occluded points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facealign_sdk.markup import IBUG68
from training.fitting.pose import FLIP_X, Array

_MODE_COUNT = 30
_LABEL_NOISE = 0.03  # of a label, in distances between the outer eye corners
_ITERATION_COUNT = 12
_FAR_SIDE_DEPTH = 0.075  # eye distances behind the center, beyond which a jaw point is occluded
_JAW_INDICES = list(IBUG68.regions["jaw"])


def project_shape(head: Array, camera: Array) -> Array:
    """(N, 3): a head's x and y through (4, 2) axes and origin, and its depth about its mean."""
    depth_axis = np.cross(*camera[:3].T) / np.linalg.norm(camera[:3, 0])
    return np.c_[head @ camera[:3] + camera[3], (head - head.mean(0)) @ depth_axis]


def triangulate_shape(shapes: Array, cameras: Array) -> Array:
    """The (N, 3) head that (V, N, 2) views show, from their (V, 4, 2) axes and origins."""
    axes = cameras[:, :3].transpose(0, 2, 1).reshape(-1, 3)
    offsets = (shapes - cameras[:, 3:]).transpose(0, 2, 1).reshape(len(axes), -1)
    return np.linalg.lstsq(axes, offsets)[0].T


@dataclass(frozen=True)
class MorphableModel:
    mean: Array
    """(N, 3)"""
    modes: Array
    """(N, 3, modes), each one standard deviation long."""

    @classmethod
    def from_heads(cls, heads: Iterable[Array]) -> Self:
        shapes: Sequence[Array] = [
            side for head in heads for side in (head, head[list(IBUG68.mirror)] * FLIP_X)
        ]
        mean = np.mean(shapes, 0)
        rows = (shapes - mean).reshape(len(shapes), -1) / np.sqrt(len(shapes))
        _, singular_values, directions = np.linalg.svd(rows, full_matrices=False)
        return cls(
            mean, (directions.T * singular_values)[:, :_MODE_COUNT].reshape(len(mean), 3, -1)
        )

    def fit_landmarks(self, points: Array) -> Array:
        """The 3D markup's (N, 3) points that best fit the 2D one's, which are NaN where unknown.

        The 2D markup's far jaw follows the cheek's outline, so it takes no part in the fit.
        """
        is_known, head = np.isfinite(points[:, 0]), self.mean
        is_inner = is_known.copy()
        is_inner[_JAW_INDICES] = False
        is_used = is_known
        for _ in range(_ITERATION_COUNT):
            center, centroid = head[is_used].mean(0), points[is_used].mean(0)
            affine = np.linalg.lstsq(head[is_used] - center, points[is_used] - centroid)[0]
            left, scales, right = np.linalg.svd(affine, full_matrices=False)
            axes = scales.mean() * left @ right  # the nearest scaled rotation
            basis = np.einsum(
                "nam,ax->nxm", self.modes[is_used] - self.modes[is_used].mean(0), axes
            )
            basis = basis.reshape(-1, basis.shape[-1])
            residuals = (
                points[is_used]
                - centroid
                - (self.mean[is_used] - self.mean[is_used].mean(0)) @ axes
            )
            prior = (_LABEL_NOISE * scales.mean()) ** 2 * np.eye(basis.shape[1])
            head = self.mean + self.modes @ np.linalg.solve(
                basis.T @ basis + prior, basis.T @ residuals.ravel()
            )
            origin = centroid - head[is_used].mean(0) @ axes
            depth_axis = np.cross(*(left @ right).T)
            is_used = is_inner | is_known & (self.mean[:, 0] * depth_axis[0] < _FAR_SIDE_DEPTH)
        return project_shape(head, np.vstack((axes, origin)))
