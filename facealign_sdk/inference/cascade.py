"""One image: the detector proposes candidates, and the pipeline verifies and aligns them."""

from collections.abc import Iterable, Iterator
from typing import cast

import cv2
import numpy as np

from facealign_sdk.face import Face
from facealign_sdk.geometry import (
    Box,
    ImageArray,
    Similarity,
    compute_bounding_box,
    compute_box_size,
)
from facealign_sdk.inference import config
from facealign_sdk.inference.detector import Candidate, Detector
from facealign_sdk.inference.overlap import OverlapFilter
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.inference.scoring import compute_threshold_offset
from facealign_sdk.model.loader import Model


class Cascade:
    """Finds the faces of (H, W, 3) uint8 images. The options are those of `Aligner`."""

    def __init__(
        self,
        model: Model,
        min_face_size: float | None,
        min_score: float,
        max_faces: int | None,
        *,
        any_rotation: bool,
    ) -> None:
        self.detector = Detector(model.detector)
        self.pipeline = Pipeline(model)
        self.max_faces = max_faces
        self.min_score = min_score
        self.threshold_offset = compute_threshold_offset(min_score)
        self._logit_threshold = model.score.detector_gate - self.threshold_offset
        self._min_face_size = min_face_size
        self._any_rotation = any_rotation

    def get_min_face_size(self, image: ImageArray) -> float:
        height, width = image.shape[:2]
        return self._min_face_size or config.compute_default_min_face_size(width, height)

    def align_box(self, image: ImageArray, box: Box) -> Face:
        rotation = self.pipeline.find_rotation(image, box) if self._any_rotation else 1
        return self.pipeline.align_box(image, box, rotation)

    def detect_faces(self, image: ImageArray) -> list[Face]:
        """Return each face once, the largest first."""
        min_face_size = self.get_min_face_size(image)
        if not self.max_faces:
            faces = self._search_image(image, min_face_size, [])
        else:  # the search for large faces is several times faster, and may suffice
            faces = self._search_image(image, min_face_size * config.LEVEL_RATIO, [])
            if len(faces) < self.max_faces:
                faces += self._search_image(image, min_face_size, faces, finest_only=True)
        return sorted(faces, key=lambda face: -face.size)[: self.max_faces]

    def _search_image(
        self,
        image: ImageArray,
        min_face_size: float,
        known_faces: list[Face],
        *,
        finest_only: bool = False,
    ) -> list[Face]:
        """Return the faces of at least `min_face_size` that are not among `known_faces`."""
        candidates = self.detect_candidates(image, min_face_size, finest_only=finest_only)
        faces = list(self.verify_candidates(image, candidates, min_face_size, known_faces))
        if not self._any_rotation:
            return faces
        for rotated, image_from_rotated in _rotate_by_right_angles(image):
            candidates = [
                _transform_candidate(candidate, image_from_rotated)
                for candidate in self.detect_candidates(
                    rotated, min_face_size, finest_only=finest_only
                )
            ]
            rotation = image_from_rotated.factor
            faces += self.verify_candidates(image, candidates, min_face_size, known_faces, rotation)
        faces.sort(key=lambda face: -(face.score or 0))
        return list(filter(OverlapFilter().try_add_face, faces))

    def detect_candidates(
        self, image: ImageArray, min_face_size: float, *, finest_only: bool = False
    ) -> list[Candidate]:
        """Return the candidates to verify, in order of decreasing logit."""
        return self.detector.detect_candidates(
            image, min_face_size, self._logit_threshold, finest_only=finest_only
        )

    def verify_candidates(
        self,
        image: ImageArray,
        candidates: Iterable[Candidate],
        min_face_size: float,
        known_faces: Iterable[Face],
        rotation: complex = 1,
    ) -> Iterator[Face]:
        """Yield each face among `candidates` once, unless it is among `known_faces`."""
        accepted = OverlapFilter(known_faces)
        min_candidate_size = min_face_size / config.DETECTOR_SIZE_TOLERANCE
        for candidate in candidates:
            box = candidate.box
            if compute_box_size(box) < min_candidate_size or accepted.is_duplicate(box):
                continue
            face = self.pipeline.align_candidate(image, candidate, self.threshold_offset, rotation)
            if face and self.meets_thresholds(face, min_face_size) and accepted.try_add_face(face):
                yield face

    def meets_thresholds(self, face: Face, min_face_size: float) -> bool:
        return (face.score or 0) >= self.min_score and face.size >= min_face_size


def _rotate_by_right_angles(image: ImageArray) -> Iterator[tuple[ImageArray, Similarity]]:
    """Yield the image rotated by 90, 180 and 270 degrees, each with `image_from_rotated`."""
    bottom, right = image.shape[0] - 1, image.shape[1] - 1
    for code, image_from_rotated in (
        (cv2.ROTATE_90_COUNTERCLOCKWISE, Similarity(1j, right)),
        (cv2.ROTATE_180, Similarity(-1, complex(right, bottom))),
        (cv2.ROTATE_90_CLOCKWISE, Similarity(-1j, bottom * 1j)),
    ):
        yield cast("ImageArray", cv2.rotate(image, code)), image_from_rotated


def _transform_candidate(candidate: Candidate, image_from_rotated: Similarity) -> Candidate:
    corners = image_from_rotated.apply(np.array(candidate.box, np.float32).reshape(2, 2))
    logit = candidate.logit - config.ROTATION_LOGIT_PENALTY
    return Candidate(compute_bounding_box(corners).tolist(), logit)
