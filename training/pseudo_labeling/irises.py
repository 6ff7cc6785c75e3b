"""Labels iris centers with MediaPipe Face Mesh. The teacher learns its irises from these."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from facealign_sdk.geometry import (
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
    make_centered_transform,
    warp_crop,
)
from facealign_sdk.io.images import read_image
from facealign_sdk.markup import IBUG68, MESH478
from training.datasets import model_labels, readers
from training.datasets.labels import FaceAnnotation
from training.pseudo_labeling.mediapipe_client import open_mediapipe

_CROP_SIZE = 300
_FACE_SIZE = 140  # in the crop
_MAX_CORNER_ERROR = 0.035  # face sizes
_FAIRFACE_COUNT = 3000
_EYE_CORNERS = [corner for eye in IBUG68.five_points[:2] for corner in eye[::3]]
_MESH_INDICES = [*MESH478.irises, *(MESH478.ibug68[corner] for corner in _EYE_CORNERS)]


def label_irises(python: Path, faces: Iterable[FaceAnnotation]) -> Iterator[FaceAnnotation]:
    """Yield, with `irises`, each face whose eye corners agree with MediaPipe's."""
    with open_mediapipe(python) as predict_mesh:
        for face in faces:
            box = compute_bounding_box(face.points)
            size = compute_box_size(box)
            transform = make_centered_transform(
                size / _FACE_SIZE, compute_box_center(box), _CROP_SIZE
            )
            image = read_image(face.path)
            crop = warp_crop(image, transform, _CROP_SIZE, 2, border_mode=cv2.BORDER_REPLICATE)
            if (mesh := predict_mesh(crop)) is not None:
                points = transform.apply(mesh[_MESH_INDICES, :2])
                errors = np.linalg.norm(points[2:] - face.points[_EYE_CORNERS], axis=1)
                if errors.mean() < _MAX_CORNER_ERROR * size:
                    yield replace(face, irises=points[:2])


def label_300w_irises(python: Path, data_root: Path) -> Iterator[FaceAnnotation]:
    return label_irises(python, readers.read_300w(data_root))


def label_fairface_irises(python: Path, data_root: Path) -> Iterator[FaceAnnotation]:
    """Yield faces on which only the irises have a loss weight."""
    faces = islice(model_labels.read_annotations(data_root, "fairface"), _FAIRFACE_COUNT)
    for face in label_irises(python, faces):
        yield replace(face, weights=np.zeros(len(IBUG68), np.float32))
