"""Labels FairFace's crops with MediaPipe's mesh."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box, compute_box_size
from facealign_sdk.io.images import read_image
from facealign_sdk.markup import MESH478
from training.datasets.readers import read_fairface
from training.pseudo_labeling.mediapipe_client import MeshPredictor

PADDING = 64  # pixels; MediaPipe's detector misses a face that fills the image
MAX_DISAGREEMENT = 0.045  # the mean distance between the two views, in face sizes
_MIN_FACE_FRACTION = 0.55  # of the crop's side; a smaller face is not the crop's subject


def merge_views(direct: FloatArray, mirrored: FloatArray, width: int) -> FloatArray | None:
    """Average the (478, 3) meshes of an image and of its mirror image, unless they disagree."""
    restored = mirrored[list(MESH478.mirror)] * (-1, 1, 1) + (width - 1, 0, 0)
    size = compute_box_size(compute_bounding_box(direct[:, :2].copy()))
    disagreement = np.linalg.norm((direct - restored)[:, :2], axis=1).mean() / size
    if disagreement > MAX_DISAGREEMENT or size < _MIN_FACE_FRACTION * (width - 2 * PADDING):
        return None
    return ((direct + restored) / 2).astype(np.float32)


def label_crop(predict_mesh: MeshPredictor, crop: ImageArray) -> FloatArray | None:
    """Return the (478, 3) mesh in the pixels of `crop`, or None if there is no stable one."""
    padded = np.pad(crop, ((PADDING, PADDING), (PADDING, PADDING), (0, 0)), "edge")
    if (direct := predict_mesh(padded)) is None:
        return None
    if (mirrored := predict_mesh(padded[:, ::-1])) is None:
        return None
    mesh = merge_views(direct, mirrored, padded.shape[1])
    return None if mesh is None else mesh - np.array((PADDING, PADDING, 0), np.float32)


def label_fairface(
    predict_mesh: MeshPredictor, data_root: Path
) -> Iterator[tuple[Path, FloatArray]]:
    for path, _ in read_fairface(data_root):
        if (mesh := label_crop(predict_mesh, read_image(path))) is not None:
            yield path, mesh
