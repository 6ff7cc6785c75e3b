"""Images without faces, from which occluders and borders are filled."""

from collections.abc import Sequence
from pathlib import Path

from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.images import read_image
from training.datasets.image_store import MAX_TEXTURE_COUNT, TEXTURE_SIZE
from training.datasets.labels import DataError, is_calibration_sample
from training.datasets.loading import map_in_threads
from training.datasets.patches import downscale_image
from training.datasets.sources import load_image_annotations


def _subsample[Item](items: Sequence[Item]) -> Sequence[Item]:
    return items[:: len(items) // MAX_TEXTURE_COUNT + 1]


def _read_texture(path: Path) -> ImageArray:
    image = read_image(path)
    return downscale_image(image, TEXTURE_SIZE / min(image.shape[:2]))


def load_textures(source: str, data_root: Path) -> list[ImageArray]:
    """Load images of `source`, which must label no face."""
    annotations = load_image_annotations(source, data_root)
    if any(len(annotation.boxes) for annotation in annotations):
        raise DataError(f"`textures` must name a source without faces, got {source!r}")
    paths = [image.path for image in annotations if not is_calibration_sample(image.image_id)]
    return list(map_in_threads(_read_texture, _subsample(paths), source))


def crop_corner_textures(patches: Sequence[ImageArray]) -> list[ImageArray]:
    """Return the top-left corners of face patches, which show background and hair."""
    return [
        patch[: patch.shape[0] // 3 + 1, : patch.shape[1] // 3 + 1].copy()
        for patch in _subsample(patches)
    ]
