"""Maps labels to the upright image that training loads."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from facealign_sdk.geometry import FloatArray
from training.datasets.custom.records import CoordinateFrame, LabelRecord

pillow_heif.register_heif_opener()

# By EXIF orientation: whether x and y are swapped, and which of them are then reversed.
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_REVERSED_AXES = {2: [0], 3: [0, 1], 4: [1], 6: [0], 7: [0, 1], 8: [1]}


class ImageGeometry(NamedTuple):
    upright_size: tuple[int, int]
    """(width, height) in pixels."""
    orientation: int
    """The EXIF orientation, from 1 (upright) to 8."""

    @property
    def stored_size(self) -> tuple[int, int]:
        is_transposed = self.orientation in _TRANSPOSED_ORIENTATIONS
        return self.upright_size[::-1] if is_transposed else self.upright_size


def read_image_geometry(path: Path) -> ImageGeometry:
    """Read an image's header."""
    try:
        with Image.open(path) as image:
            size = image.size
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            # Pillow reports a TIFF's size upright, and every other format's as stored.
            if orientation in _TRANSPOSED_ORIENTATIONS and image.format != "TIFF":
                size = size[::-1]
    except Exception as error:  # a damaged file makes the codecs raise errors of many types
        raise ValueError(f"cannot read the image {path}: {error}") from error
    return ImageGeometry(size, orientation if orientation in range(1, 9) else 1)


def compute_upright_points(record: LabelRecord, geometry: ImageGeometry) -> FloatArray:
    """Return the (N, 2) points of `record` in the upright image.

    Raises:
        ValueError: The declared size is not the image's, or the coordinate frame is ambiguous.
    """
    if record.declared_size not in {None, geometry.upright_size, geometry.stored_size}:
        raise ValueError(
            f"the labels give the width and height {record.declared_size},"
            f" but {record.image_path} has {geometry.upright_size}"
        )
    # Only a tool that applies the orientation can declare the transposed size.
    declares_upright_size = record.declared_size == geometry.upright_size != geometry.stored_size
    if (
        geometry.orientation == 1
        or record.frame is CoordinateFrame.UPRIGHT
        or declares_upright_size
    ):
        return record.points
    if record.frame is CoordinateFrame.UNKNOWN:
        raise ValueError(
            f"{record.image_path} has EXIF orientation {geometry.orientation}, and the labels do"
            " not say whether it was applied. If they match the stored pixels, remove the tag."
            " If they match the upright image, save it upright and give its width and height"
        )
    is_transposed = geometry.orientation in _TRANSPOSED_ORIENTATIONS
    points = np.array(record.points[:, ::-1] if is_transposed else record.points, order="C")
    for axis in _REVERSED_AXES.get(geometry.orientation, ()):
        points[:, axis] = geometry.upright_size[axis] - 1 - points[:, axis]
    return points
