"""Suites that score what anonymization covers with its default settings."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.suites.results import (
    Metric,
    Metrics,
    make_failure_count,
    make_failure_rate,
    make_success_rate,
)
from facealign_sdk import Aligner, Face
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.imaging.anonymization import cover_outlines
from facealign_sdk.imaging.head_detection import HeadDetector
from facealign_sdk.imaging.raster import rasterize_hull
from facealign_sdk.imaging.video_anonymization import Frame, anonymize_frames
from facealign_sdk.io.images import load_image
from facealign_sdk.io.video import VideoReader
from facealign_sdk.model.loader import Model
from training.datasets import readers

MIN_ELLIPSE_COVERAGE = 0.9  # of the area, for an FDDB face to count as covered
MIN_HULL_COVERAGE = 0.99  # of the area of the landmarks' hull, for a face in a clip


def _compute_cover_mask(detector: HeadDetector, image: ImageArray) -> ImageArray:
    """Return an (H, W) mask that is 1 where `anonymize` covers `image`."""
    uncovered = np.ones(image.shape[:2], np.uint8)
    cover_outlines(uncovered, (head.outline for head in detector.detect_in_image(image)), "fill")
    return 1 - uncovered


def _compute_ellipse_coverage(cover_mask: ImageArray, ellipse: FloatArray) -> float:
    major, minor, angle, x, y = ellipse.tolist()
    ellipse_mask = np.zeros_like(cover_mask)
    cv2.ellipse(ellipse_mask, ((x, y), (2 * major, 2 * minor), np.degrees(angle)), 1, cv2.FILLED)
    return cv2.mean(cover_mask, ellipse_mask)[0]


def evaluate_anonymized_photos(model: Model, data_root: Path) -> Metrics:
    """Score FDDB's covered faces, of every size, and what is covered in photos without people."""
    detector = HeadDetector(model)
    coverages = []
    for path, ellipses in readers.read_fddb(data_root):
        cover_mask = _compute_cover_mask(detector, load_image(path))
        coverages += [_compute_ellipse_coverage(cover_mask, ellipse) for ellipse in ellipses]
    false_areas = [
        _compute_cover_mask(detector, load_image(annotation.path)).mean()
        for annotation in readers.read_no_faces(data_root, "test")
    ]
    return {
        "covered": make_success_rate(value >= MIN_ELLIPSE_COVERAGE for value in coverages),
        "false_photos": make_failure_rate(area > 0 for area in false_areas),
        "false_area": Metric(100 * float(np.mean(false_areas))),
    }


def _list_exposures(path: Path, aligner: Aligner, detector: HeadDetector) -> list[bool]:
    """Return, for each face that `aligner` detects in the clip, whether it stays exposed."""
    pending_faces: deque[list[Face]] = deque()

    def detect_and_forward(reader: VideoReader) -> Iterator[Frame]:
        for image, timestamp in reader:
            pending_faces.append(aligner.detect(image))
            yield np.maximum(image, 1), timestamp  # so that only the fill is 0

    exposures = []
    with VideoReader(path) as reader:
        frames = detect_and_forward(reader)
        for (image, _), _ in anonymize_frames(frames, float(reader.frame_rate), detector, "fill"):
            cover_mask = (image[..., 0] == 0).view(np.uint8)
            for face in pending_faces.popleft():
                coverage = cv2.mean(cover_mask, rasterize_hull(face.landmarks, image.shape))[0]
                exposures.append(coverage < MIN_HULL_COVERAGE)
    return exposures


def evaluate_anonymized_clips(model: Model, data_root: Path) -> Metrics:
    """Count the faces that `detect` finds in any frame of a clip and that stay exposed."""
    results = {}
    for path in sorted((data_root / "videos").iterdir()):
        exposures = _list_exposures(path, Aligner(model), HeadDetector(model))
        results[path.stem] = {
            "faces": Metric(len(exposures)),
            "exposed": make_failure_count(sum(exposures)),
        }
    return results
