"""What each format's reader yields, before validation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facealign_sdk.geometry import FloatArray
from training.datasets.labels import DataError


class CoordinateFrame(Enum):
    """Which pixels the coordinates refer to, in an image with an EXIF orientation."""

    UPRIGHT = auto()
    """The image as viewers and the SDK show it."""
    STORED = auto()
    """The pixel grid of the file, before the orientation is applied."""
    UNKNOWN = auto()


class LabelRecord(NamedTuple):
    source_location: str
    """The label's file, with its line or annotation id."""
    image_path: Path
    points: FloatArray
    """(N, 2) pixels, counted from 0; NaN for an unlabeled point."""
    visible: FloatArray | None = None
    frame: CoordinateFrame = CoordinateFrame.UPRIGHT
    declared_size: tuple[int, int] | None = None
    """The image's (width, height) according to the label file."""


@contextmanager
def locate_errors(source_location: str | Path) -> Iterator[None]:
    """Turn the errors that malformed input raises into a `DataError` with `source_location`."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"{source_location}: {error} is missing") from error
    except (AttributeError, OSError, OverflowError, TypeError, ValueError) as error:
        raise DataError(f"{source_location}: {error}") from error


def parse_numbers(values: Sequence[object], column_count: int) -> FloatArray:
    """Convert numbers, or their strings, to a finite (N, column_count) array."""
    with np.errstate(over="ignore"):
        numbers = np.array(values, np.float32)
    if numbers.size % column_count:
        raise ValueError(f"expected {column_count} numbers a point, not {numbers.size} in all")
    if not np.isfinite(numbers).all():
        raise ValueError("a coordinate is not a finite number")
    return numbers.reshape(-1, column_count)


def parse_size(width: str | float | None, height: str | float | None) -> tuple[int, int] | None:
    """Return (width, height), or None for the 0 or null that tools write for an unknown size."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if all(size) else None
