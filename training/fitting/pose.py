"""Fits the linear map from landmarks to head pose.

Under weak perspective, the projection of each of the head's axes is a weighted sum of its points.
The weights are fitted to the model's own points on 300W-LP, so they absorb its systematic errors.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from facealign_sdk import Aligner
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import IBUG68, Markup
from facealign_sdk.model.loader import Model
from training.datasets import readers
from training.datasets.labels import FaceAnnotation

type Array = NDArray[np.floating]

_RIDGE = 1e-4
_REWEIGHTING_COUNT = 8
_MIN_RESIDUAL = 0.02  # of the axes' norm; it bounds a sample's weight
FLIP_X = np.array((-1, 1, 1))


def make_rotation_matrix(angles: Array) -> Array:
    """From yaw, pitch and roll in degrees, (..., 3), to matrices from the head to the camera."""
    return Rotation.from_euler("XYZ", angles[..., [1, 0, 2]] * FLIP_X, degrees=True).as_matrix()


def triangulate_mean_face(shapes: Array, rotations: Array) -> tuple[Array, Array]:
    """The 3D face that best explains (F, N, 2) shapes under (F, 2, 3) rotations, and each
    shape's (F, 4, 2) axes and origin. The outer eye corners are at (-0.5, 0, 0) and (0.5, 0, 0).
    """
    centered = shapes - shapes.mean(1, keepdims=True)
    scales = centered[..., 1].std(1)
    for _ in range(5):
        normalized = (
            (centered / scales[:, None, None]).transpose(0, 2, 1).reshape(-1, shapes.shape[1])
        )
        face = np.linalg.lstsq(rotations.reshape(-1, 3), normalized)[0].T
        face = (face + face[list(IBUG68.mirror)] * FLIP_X) / 2
        right, left = face[list(IBUG68.outer_eye_corners)]
        face /= np.linalg.norm(left - right)
        projected = face @ rotations.transpose(0, 2, 1)
        scales = (projected * centered).sum((1, 2)) / (projected**2).sum((1, 2))
    eye_midpoint = face[list(IBUG68.outer_eye_corners)].mean(0)
    axes = rotations.transpose(0, 2, 1) * scales[:, None, None]
    origins = shapes.mean(1) + eye_midpoint @ axes
    return face - eye_midpoint, np.concatenate((axes, origins[:, None]), 1)


def load_pose_samples(data_root: Path) -> tuple[list[FaceAnnotation], Array, Array]:
    """Return 300W-LP's faces in the 3D markup, their (N, 3) mean face and (F, 4, 2) cameras."""
    faces = list(readers.read_300w_lp(data_root, "pts_3d"))
    angles = np.array([readers.read_pose(face.path) for face in faces])
    shapes = np.array([face.points for face in faces])
    return faces, *triangulate_mean_face(shapes, make_rotation_matrix(angles)[:, :2])


def fit_pose_weights(points: Array, cameras: Array, markup: Markup = IBUG68) -> Array:
    """(4, N) weights that take (F, N, 2) points to (F, 4, 2) axes and origins, mirrored or not."""
    landmark_count, is_origin = points.shape[1], np.array((0, 0, 0, 1))[:, None]
    centroids, scales = points.mean(1, keepdims=True), np.linalg.norm(cameras[:, :3], axis=(1, 2))
    inputs, targets = (
        (values / scales[:, None, None]).transpose(0, 2, 1).reshape(2 * len(points), -1)
        for values in (points - centroids, cameras - is_origin * centroids)
    )
    inputs = np.concatenate((inputs, inputs[:, list(markup.mirror)]))
    targets = np.concatenate((targets, targets * (*FLIP_X, 1)))
    sample_weights = np.ones(len(inputs))
    for _ in range(1 + _REWEIGHTING_COUNT):  # least absolute deviations, which resist bad labels
        weighted = inputs.T * (sample_weights / sample_weights.sum())
        gram = weighted @ inputs + _RIDGE * np.eye(landmark_count)
        weights = np.linalg.solve(gram, weighted @ targets)
        residuals = np.linalg.norm((inputs @ weights - targets)[:, :3], axis=1)
        sample_weights = 1 / np.maximum(residuals, _MIN_RESIDUAL)
    return weights.T + is_origin / landmark_count


def fit_pose(model: Model, data_root: Path) -> dict[str, Any]:
    """Fit the pose weights and the mean face, on the model's landmarks for 300W-LP."""
    aligner = Aligner(model)
    faces, mean_face, cameras = load_pose_samples(data_root)
    points = [
        aligner.detect(face.path, compute_bounding_box(face.points)[None])[0].landmarks
        for face in faces
    ]
    weights = fit_pose_weights(np.array(points), cameras)
    return {"weights": weights.round(8).tolist(), "mean_face": mean_face.round(4).tolist()}
