"""The eight orientations that EXIF tags and video display matrices describe."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import cv2
from numpy.typing import NDArray


class Orientation(NamedTuple):
    """The steps, in this order, from a stored image to the upright one."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> Self:
        """Parse the value of EXIF's orientation tag. An invalid value means upright."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> Self:
        """Parse FFmpeg's row-major 3x3 matrix, rounding its rotation to a multiple of 90°."""
        x_from_x, y_from_x, _, x_from_y, y_from_y = matrix[:5]
        if abs(y_from_x) > abs(x_from_x):
            return cls(True, x_from_y < 0, y_from_x < 0)
        return cls(False, x_from_x < 0, y_from_y < 0)

    def apply(self, image: NDArray[Any]) -> NDArray[Any]:
        """Return an (H, W) or (H, W, C) image upright. It is `image` itself if no step applies."""
        if self.transpose:
            image = cv2.transpose(image)
        if self.flip_x or self.flip_y:
            image = cv2.flip(image, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return image
