"""Loads the region around each annotated face."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import cv2
import numpy as np

from facealign_sdk.geometry import (
    FloatArray,
    ImageArray,
    compute_bounding_box,
    compute_box_size,
    rescale_points,
)
from facealign_sdk.io.images import read_image
from training.datasets.labels import FaceAnnotation
from training.datasets.loading import map_in_threads

_MAX_UNRESIZED_SCALE = 0.9  # a smaller reduction would blur the image and save little memory


class Patch(NamedTuple):
    image: ImageArray
    face: FaceAnnotation
    """With its points in the pixels of `image`."""


def downscale_image(image: ImageArray, scale: float) -> ImageArray:
    """Return `image` resized by `scale`, or unchanged if that is near or above 1."""
    if scale > _MAX_UNRESIZED_SCALE:
        return image
    new_size = [max(2, round(side_length * scale)) for side_length in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, new_size, interpolation=cv2.INTER_AREA))


def crop_patch(
    image: ImageArray, face: FaceAnnotation, margin: float, max_face_size: float
) -> Patch:
    """Crop `margin` face sizes around the face, and downscale it to `max_face_size` pixels."""
    box = compute_bounding_box(face.points)
    face_size = compute_box_size(box)
    last_pixel = np.array(image.shape[1::-1]) - 1
    x1, y1 = np.clip(box[:2] - margin * face_size, 0, last_pixel).astype(int)
    x2, y2 = np.clip(box[2:] + margin * face_size, 0, last_pixel).astype(int) + 1
    patch = downscale_image(image[y1:y2, x1:x2].copy(), max_face_size / face_size)

    def map_to_patch(points: FloatArray) -> FloatArray:
        new_size = patch.shape[1], patch.shape[0]
        return rescale_points(points - np.float32((x1, y1)), (x2 - x1, y2 - y1), new_size)

    irises = None if face.irises is None else map_to_patch(face.irises)
    return Patch(patch, replace(face, points=map_to_patch(face.points), irises=irises))


def _load_image_patches(
    faces: Sequence[FaceAnnotation], margin: float, max_face_size: float
) -> list[Patch]:
    image = read_image(faces[0].path)
    return [crop_patch(image, face, margin, max_face_size) for face in faces]


def load_patches(
    faces: Sequence[FaceAnnotation], title: str, margin: float, max_face_size: float
) -> list[Patch]:
    """Crop each face with `margin` face sizes of context, at most `max_face_size` pixels large."""
    groups = [list(group) for _, group in groupby(faces, lambda face: face.path)]
    load_group = partial(_load_image_patches, margin=margin, max_face_size=max_face_size)
    return list(chain.from_iterable(map_in_threads(load_group, groups, title)))
