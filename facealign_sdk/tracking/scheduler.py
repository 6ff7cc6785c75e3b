"""Runs the detector on parts of a frame, so that no frame pays for a whole search."""

import math

from facealign_sdk.geometry import Box, ImageArray, compute_box_center, compute_box_size
from facealign_sdk.inference.cascade import Cascade
from facealign_sdk.inference.config import LEVEL_RATIO
from facealign_sdk.inference.detector import Candidate
from facealign_sdk.tracking import config


class DetectionScheduler:
    def __init__(self, cascade: Cascade) -> None:
        self._cascade = cascade
        self._progress = 0.0  # in steps of the scan

    def scan_frame(self, image: ImageArray, elapsed_seconds: float) -> list[Candidate]:
        """Return the candidates of the scan's steps that are due after `elapsed_seconds`."""
        step_count, first_step = config.SCAN_BAND_COUNT + 1, int(self._progress)
        self._progress += min(elapsed_seconds / config.SCAN_PERIOD_SECONDS, 1) * step_count
        due_steps = range(first_step, int(self._progress))
        self._progress %= step_count
        return [
            candidate
            for step in due_steps
            for candidate in self._run_step(image, step % step_count)
        ]

    def search_near_box(self, image: ImageArray, box: Box) -> list[Candidate]:
        """Return the candidates of about the size and position of `box`."""
        center, size = compute_box_center(box), compute_box_size(box)
        radius = config.REDETECTION_RADIUS * size
        left, top, right, bottom = (
            max(int(coordinate + offset), 0)
            for offset in (-radius, radius)
            for coordinate in (center.real, center.imag)
        )
        region = image[top:bottom, left:right]
        return self._detect_in_region(region, left, top, config.REDETECTION_SIZE_RATIO * size)

    def _run_step(self, image: ImageArray, step: int) -> list[Candidate]:
        min_face_size = self._cascade.get_min_face_size(image)
        band_count = config.SCAN_BAND_COUNT
        if step == band_count:
            return self._cascade.detect_candidates(image, min_face_size * LEVEL_RATIO)
        # The band is extended over the rows that the detector would otherwise pad.
        detector = self._cascade.detector.config
        row_multiple = detector.multiple * min_face_size / detector.face_size
        overlap = 2 * config.SCAN_BAND_MARGIN * min_face_size
        min_height = (len(image) + (band_count - 1) * overlap) / band_count
        height = min(int(row_multiple * math.ceil(min_height / row_multiple)), len(image))
        top = step * (len(image) - height) // (band_count - 1)
        return self._detect_in_region(image[top : top + height], 0, top, min_face_size)

    def _detect_in_region(
        self, region: ImageArray, left: int, top: int, min_face_size: float
    ) -> list[Candidate]:
        candidates = self._cascade.detect_candidates(region, min_face_size, finest_only=True)
        return [
            Candidate((x1 + left, y1 + top, x2 + left, y2 + top), logit)
            for (x1, y1, x2, y2), logit in candidates
        ]
