"""Head pose from a face's points."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from facealign_sdk.geometry import FloatArray
from facealign_sdk.values import ArrayValue


@dataclass(frozen=True, eq=False)
class Pose(ArrayValue):
    """Angles in degrees, with the signs of AFLW2000."""

    yaw: float
    """Positive when the face turns to the image's left."""
    pitch: float
    """Positive when it looks up."""
    roll: float
    """Positive when it leans clockwise."""
    matrix: FloatArray
    """4x4, weak perspective, from `Aligner.mean_face` to image pixels."""

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "matrix": self.matrix.tolist()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        yaw, pitch, roll = (float(values[name]) for name in ("yaw", "pitch", "roll"))
        return cls(yaw, pitch, roll, np.array(values["matrix"], np.float32).reshape(4, 4))


def estimate_pose(image_points: FloatArray, weights: FloatArray) -> Pose:
    """Estimate the weak-perspective pose of (N, 2) landmarks in image pixels.

    The (4, N) `weights` map the landmarks to the projections of the head's three axes and its
    origin. Scalar arithmetic orthonormalizes the axes several times faster than NumPy would.
    """
    (ax, bx), (ay, by), (az, bz), (x, y) = weights.dot(image_points).tolist()
    # The nearest orthonormal rows are (A A')^(-1/2) A, which has a closed form for two rows.
    aa, bb = ax * ax + ay * ay + az * az, bx * bx + by * by + bz * bz
    ab = ax * bx + ay * by + az * bz
    root = math.sqrt(max(aa * bb - ab * ab, 1e-12))
    scale = math.sqrt(aa + bb + 2 * root) / 2
    p, q, r = (bb + root) / (2 * root), -ab / (2 * root), (aa + root) / (2 * root)
    ax, ay, az, bx, by, bz = (
        *(p * ax + q * bx, p * ay + q * by, p * az + q * bz),
        *(q * ax + r * bx, q * ay + r * by, q * az + r * bz),
    )
    cx, cy, cz = (
        (ay * bz - az * by) / scale,
        (az * bx - ax * bz) / scale,
        (ax * by - ay * bx) / scale,
    )
    matrix = np.array((ax, ay, az, x, bx, by, bz, y, cx, cy, cz, 0, 0, 0, 0, 1), np.float32)
    sign = math.copysign(1, cz)  # negative past a full profile, which is likelier than upside down
    yaw = math.atan2(az, sign * math.hypot(ax, ay))
    pitch, roll = math.atan2(sign * bz, sign * cz), math.atan2(-sign * ay, sign * ax)
    return Pose(math.degrees(yaw), math.degrees(pitch), math.degrees(roll), matrix.reshape(4, 4))
