"""Transforms, boxes and Procrustes alignment, as graph operators.

A transform is a (3, 2) matrix that multiplies a row of x, y and 1. A box is (2, 2): the minimum
corner, then the maximum. A size is (2,): width and height.

Some releases of ONNX Runtime reduce an empty tensor wrongly on a negative axis, and its MatMul
cannot broadcast over an empty batch. Code that may see no faces avoids both.
"""

import math
from typing import Any

import numpy as np

from export.mobile.tracing import Tensor, concatenate, op, to_tensor
from facealign_sdk import geometry

IDENTITY = np.eye(3, 2, dtype=np.float32)
SHIFT_ROW = np.float32([[0], [0], [1]])
QUARTER_TURN = np.float32([[0, 1], [-1, 0]])  # clockwise, since y points down


def to_homogeneous(points: Tensor) -> Tensor:
    """Append a column of ones to (N, 2) points."""
    return op("Pad", points, [0, 0, 0, 1], 1.0)


def apply_transform(transform: Tensor, points: Tensor) -> Tensor:
    return to_homogeneous(points) @ transform


def compose_transforms(second: Tensor, first: Tensor) -> Tensor:
    return concatenate(first, SHIFT_ROW, axis=1) @ second


def compute_bounding_box(points: Tensor) -> Tensor:
    """Return the (..., 2, 2) boxes of (..., N, 2) points."""
    corners = (points.reduce(operation, -2, keepdims=True) for operation in ("Min", "Max"))
    return concatenate(*corners, axis=-2)


def compute_box_area(box: Tensor) -> Tensor:
    """Return the (...) areas of (..., 2, 2) boxes."""
    sides = op("Gather", box, 1, axis=-2) - op("Gather", box, 0, axis=-2)
    return op("Gather", sides, 0, axis=-1) * op("Gather", sides, 1, axis=-1)


def compute_box_size(box: Tensor) -> Tensor:
    return op("Sqrt", compute_box_area(box))


def compute_box_center(box: Tensor) -> Tensor:
    return (op("Gather", box, 0, axis=-2) + op("Gather", box, 1, axis=-2)) / 2


def suppress_overlaps(boxes: Tensor, priorities: Tensor, iou_threshold: float) -> Tensor:
    """Return the indices of the (N, 2, 2) boxes that greedy suppression keeps, the best first."""
    inputs = boxes.reshape(1, -1, 4), priorities[None, None], op("Shape", priorities)
    return op("NonMaxSuppression", *inputs, [iou_threshold])[:, 2]


def compute_angle_degrees(sine: Tensor, cosine: Tensor) -> Tensor:
    """Return `atan2`, which ONNX lacks."""
    is_negative = cosine < 0
    angle = op("Atan", sine / op("Max", op("Abs", cosine), 1e-30)) * (180 / math.pi)
    return op("Where", is_negative, op("Where", sine < 0, -180.0, 180.0) - angle, angle)


class Template:
    """The (N, 2) positions of a face's landmarks in a crop."""

    def __init__(self, crop_points: Any) -> None:
        self.crop_points = np.array(crop_points, np.float32)
        box = geometry.compute_bounding_box(self.crop_points)
        self.box_size = geometry.compute_box_size(box.tolist())
        self._box_center = (box[:2] + box[2:]) / 2
        centroid = np.array([math.fsum(column) for column in self.crop_points.T]) / len(crop_points)
        x, y = (self.crop_points - centroid).T
        # Centered points times these weights give the transform, up to its scale and its shift.
        first_row = np.stack((x, -y, y, x), axis=1).reshape(-1, 2)
        second_row = first_row[:, ::-1] * (-1, 1)
        shift_row = -centroid[0] * first_row - centroid[1] * second_row
        self._fit_weights = np.hstack((first_row, second_row, shift_row))

    def fit_to_landmarks(self, image_points: Tensor) -> Tensor:
        """Return the `image_from_crop` whose inverse best fits the first N points."""
        points = image_points[: len(self.crop_points)]
        centroid = points.reduce("Mean", 0)
        centered = (points - centroid).reshape(-1)
        unscaled = centered @ self._fit_weights
        squared_norm = op("Max", unscaled[:2].reduce("SumSquare"), 1e-12)
        transform = unscaled * (centered.reduce("SumSquare") / squared_norm)
        return transform.reshape(3, 2) + centroid * SHIFT_ROW

    def fit_to_square(self, center: Tensor, size: Tensor, quarter_turns: Tensor) -> Tensor:
        """Return the `image_from_crop` that gives the template a center, a size and a roll."""
        rotations = [np.linalg.matrix_power(QUARTER_TURN, count) for count in range(4)]
        unit_transforms = [np.vstack((matrix, -self._box_center @ matrix)) for matrix in rotations]
        transform = to_tensor(np.array(unit_transforms) / self.box_size)[quarter_turns]
        return transform * size + center * SHIFT_ROW

    def compute_rms_displacement(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the RMS distance between the template under two transforms, in face sizes."""
        points = np.pad(self.crop_points.astype(float), ((0, 0), (0, 1)), constant_values=1)
        weights = np.linalg.qr(points, "r") / (self.box_size * math.sqrt(len(points)))
        return (weights.round(6) @ (first - second)).reduce("L2") / first[0].reduce("L2")
