"""Mines a mesh model's negatives in COCO's photos, with its own detector."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch

from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.io.images import read_image
from training.datasets.coco_photos import read_coco_photos
from training.datasets.labels import is_calibration_sample
from training.networks.detector import DetectorNet
from training.pseudo_labeling.boxes import compare_boxes

_LEVEL_SIDES = 288, 160, 96  # of the square to which a photo is resized
_MINED_COUNT = 4  # in each level
_RANDOM_COUNT = 2  # in each photo
_MIN_SIZE = 14  # pixels
_MIN_HEAD_DISTANCE = 0.8  # in units of the larger box
_MAX_PART_RATIO = 2.5  # a box that is this much smaller than a head shows only a part of it


@torch.no_grad()
def _find_peaks(detector: DetectorNet, image: ImageArray, side_length: int) -> FloatArray:
    """Return the (_MINED_COUNT, 3) center and size of the strongest local maxima of the logits."""
    level = cv2.resize(image, (side_length, side_length), interpolation=cv2.INTER_AREA)
    cells = detector(torch.from_numpy(level)[None])["cells"][0].numpy()
    logits = np.ascontiguousarray(cells[..., 0])
    peaks = np.where(logits == cv2.dilate(logits, np.ones((3, 3), np.uint8)), logits, -np.inf)
    rows, columns = np.unravel_index(np.argsort(-peaks, None)[:_MINED_COUNT], logits.shape)
    sizes = np.exp(cells[rows, columns, 3:])
    centers = np.c_[columns, rows] + 0.5 + cells[rows, columns, 1:3] * sizes
    scales = np.multiply(image.shape[1::-1], detector.stride / side_length)
    return np.c_[centers * scales - 0.5, sizes * np.sqrt(scales.prod())]


def mine_negatives(detector: DetectorNet, data_root: Path) -> Iterator[tuple[Path, FloatArray]]:
    """Yield (4,) boxes that lie on no head: the detector's best candidates, and random ones."""
    rng = np.random.default_rng(0)
    for photo in read_coco_photos(data_root):
        if is_calibration_sample(photo.image_id):
            continue
        image = read_image(photo.path)
        centers = rng.uniform(0.2, 0.8, (_RANDOM_COUNT, 2)) * image.shape[1::-1]
        sizes = rng.uniform(0.15, 0.7, _RANDOM_COUNT) * min(image.shape[:2])
        peaks = [_find_peaks(detector, image, side_length) for side_length in _LEVEL_SIDES]
        for x, y, size in np.concatenate((*peaks, np.c_[centers, sizes])):
            box = np.array((x, y, x, y) + size / 2 * np.array((-1, -1, 1, 1)), np.float32)
            distances, _ = compare_boxes(box, photo.boxes)
            is_part = np.ptp(photo.boxes[:, ::2], axis=1) > _MAX_PART_RATIO * size
            is_clear = (distances > _MIN_HEAD_DISTANCE) | (is_part & (photo.valid > 0))
            if size >= _MIN_SIZE and is_clear.all():
                yield photo.path, box
