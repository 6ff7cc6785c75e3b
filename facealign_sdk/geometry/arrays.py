"""Array type aliases, and the complex view of points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type ImageArray = NDArray[np.uint8]
type FloatArray = NDArray[np.float32]
type Box = Sequence[float]  # x1 y1 x2 y2


def as_complex(points: FloatArray) -> NDArray[np.complex64]:
    """View (N, 2) points as (N, 1) complex numbers."""
    return np.ascontiguousarray(points, np.float32).view(np.complex64)
