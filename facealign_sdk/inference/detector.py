"""The face detector: a high-recall first stage, whose candidates FNM and LAM verify."""

import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import cv2
import numpy as np

from facealign_sdk.geometry import Box, FloatArray, ImageArray
from facealign_sdk.inference import config
from facealign_sdk.model.loader import Network
from facealign_sdk.model.manifest import DetectorConfig


class Candidate(NamedTuple):
    box: Box
    """A square with the center and size of the face's landmarks, in image pixels."""
    logit: float


class Detector:
    def __init__(self, network: Network[DetectorConfig]) -> None:
        self.config = network.config
        self._session = network.session

    def detect_candidates(
        self,
        image: ImageArray,
        min_face_size: float,
        logit_threshold: float,
        *,
        finest_only: bool = False,
    ) -> list[Candidate]:
        """Return the candidates of an (H, W, 3) image, in order of decreasing logit."""
        candidates = []
        for level in _build_pyramid(image, self.config.face_size / min_face_size):
            candidates += self._detect_level(level, image, logit_threshold)
            if finest_only:
                break
        if not candidates:
            return []
        rectangles = [(x1, y1, x2 - x1, y2 - y1) for (x1, y1, x2, y2), _ in candidates]
        margins = [logit - logit_threshold for _, logit in candidates]
        indices = cv2.dnn.NMSBoxes(rectangles, margins, 0, config.NMS_IOU_THRESHOLD)
        return [candidates[index] for index in indices]

    def _detect_level(
        self, level: ImageArray, image: ImageArray, logit_threshold: float
    ) -> list[Candidate]:
        height, width = level.shape[:2]
        area_ratio = height * width / (config.REFERENCE_LEVEL_AREA * self.config.face_size**2)
        logit_threshold += config.GATE_SLOPE * math.log(max(area_ratio, 1))
        if self.config.face_size * image.shape[1] / width >= config.COARSE_LEVEL_FACE_SIZE:
            logit_threshold += config.COARSE_LEVEL_GATE_OFFSET
        bottom, right = -height % self.config.multiple, -width % self.config.multiple
        if bottom or right:
            level = np.asarray(cv2.copyMakeBorder(level, 0, bottom, 0, right, cv2.BORDER_CONSTANT))
        grid: FloatArray = self._session.run(["cells"], {"image": level})[0]
        cells = grid.reshape(-1, 4)  # a stored model's `cells` may have a row axis
        column_count = level.shape[1] // self.config.stride
        indices = (cells[:, 0] > logit_threshold).nonzero()[0]
        x_scale = self.config.stride * image.shape[1] / width
        y_scale = self.config.stride * image.shape[0] / height
        candidates = []
        for index, (logit, dx, dy, log_size) in zip(
            indices.tolist(), cells[indices].tolist(), strict=True
        ):
            row, column = divmod(index, column_count)
            size = math.exp(log_size)
            x = (column + 0.5 + dx * size) * x_scale - 0.5
            y = (row + 0.5 + dy * size) * y_scale - 0.5
            half = size * x_scale / 2
            candidates.append(Candidate((x - half, y - half, x + half, y + half), logit))
        return candidates


def _build_pyramid(image: ImageArray, scale: float) -> Iterator[ImageArray]:
    while min(image.shape[:2]) * scale >= config.MIN_LEVEL_SIDE:
        image = _resize_level(image, scale)
        yield image
        if min(image.shape[:2]) <= config.MAX_LEVEL_FACE_SIZE:
            return
        scale = 1 / config.LEVEL_RATIO


def _resize_level(image: ImageArray, scale: float) -> ImageArray:
    """Resize bilinearly. A strong downscale ends with a halving, which limits aliasing."""
    height, width = (round(side * scale) for side in image.shape[:2])
    if scale <= 1 / config.LEVEL_RATIO:
        image = cast("ImageArray", cv2.resize(image, (2 * width, 2 * height)))
    return cast("ImageArray", cv2.resize(image, (width, height)))
