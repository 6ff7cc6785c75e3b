"""Fits the weights of a `Remap`, for `projected-3d`.

A ridge regression takes the model's own aligned points to those of the 3D markup, with depth.
"""

from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from facealign_sdk import Aligner
from facealign_sdk.geometry import Template, compute_bounding_box, flip_landmarks
from facealign_sdk.inference.remap import ShapeFeatures
from facealign_sdk.io.images import load_image
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from training.datasets import readers
from training.datasets.labels import FaceAnnotation
from training.fitting.morphable import MorphableModel, project_shape, triangulate_shape
from training.fitting.pose import Array, load_pose_samples

_RIDGE = 0.3  # squared crop pixels of noise on the model's points
_OUTLIER_ERROR = 4  # crop pixels of mean error, index which a face counts half
_MERL_RAV_STRIDE = 2
_MIN_LABELED_POINT_COUNT = 26  # labelled, for the shape model to place the rest


def fit_remap_weights(inputs: Array, targets: Array) -> Array:
    """The rows of a `Remap`, from each face's features to its (N, 3) aligned points."""
    penalty, weights = np.diag([_RIDGE] * (inputs.shape[1] - 1) + [0]), np.ones(len(inputs))
    flat = targets[..., :2].reshape(len(inputs), -1)
    for _ in range(3):  # iteratively reweighted, so that the model's failures count little
        weighted = inputs.T * weights
        gram = weighted @ inputs + penalty * weights.sum()
        rows = np.linalg.solve(gram, weighted @ np.c_[flat, targets[..., 2]])
        residuals = (inputs @ rows[:, : flat.shape[1]] - flat).reshape(len(inputs), -1, 2)
        weights = 1 / (1 + (np.linalg.norm(residuals, axis=2).mean(1) / _OUTLIER_ERROR) ** 2)
    return rows


def _load_3d_labels(data_root: Path) -> Iterator[tuple[FaceAnnotation, Array]]:
    """Faces with their (N, 3) points in the 3D markup.

    300W-LP's turned heads are synthetic, and a model errs in other ways on real ones. So its heads
    make a shape model, which is fitted to MERL-RAV's labels.
    """
    faces, _, cameras = load_pose_samples(data_root)
    shapes, heads = np.array([face.points for face in faces]), []
    for _name, group in groupby(
        range(len(faces)), lambda index: faces[index].path.stem.rpartition("_")[0]
    ):
        view_indices = list(group)
        heads.append(head := triangulate_shape(shapes[view_indices], cameras[view_indices]))
        yield from (
            (faces[index], np.c_[shapes[index], project_shape(head, cameras[index])[:, 2]])
            for index in view_indices
        )
    model = MorphableModel.from_heads(heads)
    for face in islice(readers.read_merl_rav(data_root), 0, None, _MERL_RAV_STRIDE):
        if np.isfinite(face.points[:, 0]).sum() >= _MIN_LABELED_POINT_COUNT:
            yield face, model.fit_landmarks(face.points)


def _generate_samples(model: Model, data_root: Path) -> Iterator[tuple[Array, Array]]:
    """Yield the features and aligned labels of each face and of its flipped image."""
    aligner = Aligner(model)
    features = ShapeFeatures(Template(np.array(model.lam.config.template, np.float32)), IBUG68)
    for face, labels in _load_3d_labels(data_root):
        image_array, sides = load_image(face.path), (face.points, labels.astype(np.float32))
        flipped = [flip_landmarks(points, IBUG68.mirror, image_array.shape[1]) for points in sides]
        for image, (points, target) in ((image_array, sides), (image_array[:, ::-1], flipped)):
            box = compute_bounding_box(points[np.isfinite(points[:, 0])])
            image_from_crop, row = features.compute_features(
                aligner.detect(image, box[None])[0].landmarks
            )
            crop_from_image = image_from_crop.invert()
            yield (
                row,
                np.c_[
                    crop_from_image.apply(target[:, :2]), target[:, 2] * abs(crop_from_image.factor)
                ],
            )


def fit_remap(model: Model, data_root: Path) -> list[list[float]]:
    """Fit the map from the model's landmarks to the 3D markup, on 300W-LP and MERL-RAV."""
    columns = zip(*_generate_samples(model, data_root), strict=True)
    return (
        fit_remap_weights(*(np.array(column, np.float64) for column in columns)).round(4).tolist()
    )
