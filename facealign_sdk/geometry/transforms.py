"""Similarity transforms, resizing and flipping of points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facealign_sdk.geometry.arrays import FloatArray, as_complex


class Similarity(NamedTuple):
    """The map z -> factor * z + shift: a rotation, a uniform scale and a translation.

    >>> Similarity(2j, 1).apply(np.array([[1, 0]], np.float32)).tolist()
    [[1.0, 2.0]]
    """

    factor: complex
    shift: complex

    def apply(self, points: FloatArray) -> FloatArray:
        """Transform (N, 2) points."""
        return (as_complex(points) * self.factor + self.shift).view(np.float32)

    def invert(self) -> "Similarity":
        return Similarity(1 / self.factor, -self.shift / self.factor)

    def compose(self, first: "Similarity") -> "Similarity":
        """Return the transform that applies `first`, then this one."""
        return Similarity(self.factor * first.factor, self.factor * first.shift + self.shift)

    def to_matrix(self) -> NDArray[np.float64]:
        """Return the (2, 3) matrix that `cv2.warpAffine` takes."""
        a, b = self
        return np.array((a.real, -a.imag, b.real, a.imag, a.real, b.imag)).reshape(2, 3)


def get_crop_center(crop_size: int) -> complex:
    """Return the center of a square crop of `crop_size` pixels, as x + iy."""
    return (crop_size - 1) * (0.5 + 0.5j)


def make_centered_transform(factor: complex, center: complex, crop_size: int) -> Similarity:
    """Return the transform with `factor` that maps the center of a square crop to `center`."""
    return Similarity(factor, center - factor * get_crop_center(crop_size))


def rescale_points(
    points: FloatArray, old_size: tuple[int, int], new_size: tuple[int, int]
) -> FloatArray:
    """Map (N, 2) points as `cv2.resize` maps an image. Sizes are (width, height)."""
    return (points + 0.5) * np.divide(new_size, old_size, dtype=np.float32) - 0.5


def flip_landmarks(points: FloatArray, mirror: Sequence[int], width: float = 1) -> FloatArray:
    """Return the (N, 2) landmarks of the same face after a horizontal flip of its image.

    Args:
        points: (N, 2) landmarks. Further columns, such as depth, are only reordered.
        mirror: For each landmark, the index of its left-right counterpart (`Markup.mirror`).
        width: The image's width in pixels. The default flips about x = 0.
    """
    flipped = points[list(mirror)]
    flipped[:, 0] = width - 1 - flipped[:, 0]
    return flipped
