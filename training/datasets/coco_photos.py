"""Reads the photos of COCO 2017 whose own licenses allow commercial use."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist

from facealign_sdk.geometry import FloatArray
from training.datasets.labels import ImageAnnotation
from training.datasets.readers import list_images

# CC BY 2.0, no known copyright restrictions, and a work of the United States government.
_COMMERCIAL_LICENSE_IDS = {4, 7, 8}
_FACE_KEYPOINT_COUNT = 5  # the nose, both eyes and both ears come first
# The size of a mesh's box, relative to the distance of the eyes and to the keypoints' diameter.
_SIZE_PER_EYE_DISTANCE = 2.44
_SIZE_PER_DIAMETER = 1.05
_CENTER_OFFSET = 0.13  # face sizes from the keypoints' mean down to the box's center
_HEAD_FRACTION = 0.2  # of the longer side of a person's box


def estimate_face_box(person: dict[str, Any]) -> tuple[FloatArray, bool]:
    """Return the (4,) square box of a person's face, and whether the nose and an eye show.

    If they do not, the box only marks where the head probably is.
    """
    keypoints = np.reshape(person["keypoints"], (-1, 3))[:_FACE_KEYPOINT_COUNT]
    has_nose, *has_eyes = keypoints[:3, 2] > 0
    points = keypoints[keypoints[:, 2] > 0, :2]
    is_valid = bool(has_nose and any(has_eyes) and len(points) > 2)
    x, y, width, height = person["bbox"]
    size = min(_HEAD_FRACTION * max(width, height), width)
    if is_valid:
        eye_distance = np.linalg.norm(points[1] - points[2]) if all(has_eyes) else 0
        size = max(_SIZE_PER_EYE_DISTANCE * eye_distance, _SIZE_PER_DIAMETER * pdist(points).max())
    size = max(size, 1)
    center = np.array((x + width / 2, y + size / 2))
    if len(points):
        center = points.mean(0) + np.array((0, _CENTER_OFFSET * size))
    return np.r_[center - size / 2, center + size / 2].astype(np.float32), is_valid


def read_coco_photos(data_root: Path) -> Iterator[ImageAnnotation]:
    """Yield each present photo with one box for each person. Resized copies are read too."""
    paths = list_images(data_root / "coco/train2017")
    labels_path = data_root / "coco/annotations/person_keypoints_train2017.json"
    labels = json.loads(labels_path.read_bytes())
    people = defaultdict(list)
    for person in labels["annotations"]:
        people[person["image_id"]].append(person)
    for entry in labels["images"]:
        stem = Path(entry["file_name"]).stem
        if entry["license"] in _COMMERCIAL_LICENSE_IDS and stem in paths:
            with Image.open(paths[stem]) as image:
                scales = np.tile(np.divide(image.size, (entry["width"], entry["height"])), 2)
            estimates = [estimate_face_box(person) for person in people[entry["id"]]]
            boxes = np.reshape([box for box, _ in estimates], (-1, 4)) * scales
            valid = np.array([is_valid for _, is_valid in estimates], np.float32)
            yield ImageAnnotation(paths[stem], stem, boxes.astype(np.float32), valid)


def read_coco_people(data_root: Path) -> Iterator[ImageAnnotation]:
    return (photo for photo in read_coco_photos(data_root) if len(photo.boxes))


def read_coco_backgrounds(data_root: Path) -> Iterator[ImageAnnotation]:
    return (photo for photo in read_coco_photos(data_root) if not len(photo.boxes))
