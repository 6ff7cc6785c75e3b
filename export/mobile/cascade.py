"""One image: the detector proposes candidates, and the pipeline verifies and aligns them."""

from typing import NamedTuple

import numpy as np

from export.mobile.detector import Detector, compute_candidate_boxes
from export.mobile.frame import Frame
from export.mobile.geometry import compute_box_area, compute_box_size, suppress_overlaps
from export.mobile.pipeline import Pipeline
from export.mobile.tracing import (
    Tensor,
    branch,
    concatenate,
    for_loop,
    op,
    sort_descending,
    to_tensor,
    while_loop,
)
from facealign_sdk.inference import config

_NO_LIMIT = 2**31


class Options(NamedTuple):
    """The options of `Aligner`, as scalars. A `min_face_size` or `max_faces` of 0 is None."""

    min_face_size: Tensor
    min_score: Tensor
    max_faces: Tensor
    any_rotation: Tensor


class Cascade:
    """Finds the faces of one frame, as rows of `pipeline.layout`."""

    def __init__(
        self, detector: Detector, pipeline: Pipeline, frame: Frame, options: Options
    ) -> None:
        self.detector = detector
        self.pipeline = pipeline
        self.frame = frame
        self.min_score = options.min_score
        self._has_max_faces = options.max_faces > 0
        self.max_faces = op("Where", self._has_max_faces, options.max_faces, _NO_LIMIT)
        self._any_rotation = options.any_rotation > 0
        default_size = _compute_default_min_face_size(frame.size)
        given_size = op("Max", options.min_face_size, float(config.MIN_FACE_SIZE_LIMIT))
        self.min_face_size = op("Where", options.min_face_size > 0, given_size, default_size)
        odds = (1 - self.min_score) / op("Max", self.min_score, 1e-6)
        self.threshold_offset = op(
            "Min", op("Log", op("Max", odds, 1.0)), config.MAX_THRESHOLD_OFFSET
        )

    def align_boxes(self, boxes: Tensor) -> Tensor:
        """Return one face for each of (N, 4) boxes."""

        def append_face(index: Tensor, faces: Tensor) -> Tensor:
            box = boxes[index].reshape(2, 2)
            return concatenate(faces, self.pipeline.align_box(self.frame, box, self._any_rotation))

        return for_loop(boxes.count_rows(), append_face, self.pipeline.layout.make_zeros(0))

    def detect_faces(self) -> Tensor:
        """Return each face once, the largest first."""
        layout = self.pipeline.layout
        # With `max_faces`, a faster search for large faces comes first, and may suffice.
        ratios = to_tensor([config.LEVEL_RATIO, 1], np.float32)[
            (~self._has_max_faces).astype(np.int64) :
        ]

        def search_image(index: Tensor, faces: Tensor) -> tuple[Tensor, Tensor]:
            new_faces = self._search_image(self.min_face_size * ratios[index], faces, index > 0)
            faces = concatenate(faces, new_faces)
            return faces.count_rows() < self.max_faces, faces

        faces = while_loop(search_image, layout.make_zeros(0), max_count=ratios.count_rows())
        return faces[sort_descending(compute_box_area(layout.unpack(faces).box))[: self.max_faces]]

    def _search_image(
        self, min_face_size: Tensor, known_faces: Tensor, is_finest_only: Tensor
    ) -> Tensor:
        layout = self.pipeline.layout

        def search_rotation(face_turns: Tensor, faces: Tensor) -> Tensor:
            candidates = self.detect_candidates(None, min_face_size, face_turns, is_finest_only)
            penalty = np.float32([0, 0, 0, config.ROTATION_LOGIT_PENALTY])
            candidates = candidates - (face_turns > 0).astype(np.float32) * penalty
            verified = self.verify_candidates(candidates, min_face_size, known_faces, face_turns)
            return concatenate(faces, verified)

        rotation_count = op("Where", self._any_rotation, 4, 1)
        faces = for_loop(rotation_count, search_rotation, layout.make_zeros(0))
        fields = layout.unpack(faces)
        return faces[suppress_overlaps(fields.box, fields.score, config.DUPLICATE_IOU_THRESHOLD)]

    def detect_candidates(
        self,
        region: Tensor | None,
        min_face_size: Tensor,
        face_turns: Tensor | int = 0,
        is_finest_only: Tensor | bool = False,
    ) -> Tensor:
        logit_threshold = self.pipeline.model.score.detector_gate - self.threshold_offset
        return self.detector.detect_candidates(
            self.frame,
            region,
            min_face_size,
            logit_threshold,
            to_tensor(face_turns),
            to_tensor(is_finest_only),
        )

    def verify_candidates(
        self, candidates: Tensor, min_face_size: Tensor, known_faces: Tensor, face_turns: Tensor
    ) -> Tensor:
        """Return each face among `candidates` once, unless it is among `known_faces`."""
        layout = self.pipeline.layout
        min_candidate_size = min_face_size / config.DETECTOR_SIZE_TOLERANCE
        candidates = candidates.select_rows(candidates[:, 2] >= min_candidate_size)

        def drop_duplicates(remaining: Tensor, box: Tensor) -> Tensor:
            return remaining.select_rows(_is_distinct(compute_candidate_boxes(remaining), box))

        def verify_next(_: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
            queue, faces, boxes = state
            face = self.pipeline.align_candidate(
                self.frame, queue[0], self.threshold_offset, face_turns
            )
            remaining = queue[1:]

            def try_add_face() -> tuple[Tensor, ...]:
                box = layout.unpack_row(face).box

                def add_face() -> tuple[Tensor, ...]:
                    added = concatenate(faces, face), concatenate(boxes, box[None])
                    return drop_duplicates(remaining, box), *added

                overlaps = boxes.select_rows(~_is_distinct(boxes, box))
                return branch(overlaps.has_rows(), lambda: (remaining, faces, boxes), add_face)

            is_face = self.meets_thresholds(face, min_face_size)
            state = branch(is_face, try_add_face, lambda: (remaining, faces, boxes))
            return state[0].has_rows(), state

        known_boxes = layout.unpack(known_faces).box
        queue = for_loop(
            known_boxes.count_rows(),
            lambda index, remaining: drop_duplicates(remaining, known_boxes[index]),
            candidates,
        )
        state = queue, layout.make_zeros(0), known_boxes
        return while_loop(verify_next, state, condition=queue.has_rows())[1]

    def meets_thresholds(self, face: Tensor, min_face_size: Tensor) -> Tensor:
        """Return whether one row is a face. A row of zeros, which has no size, is not."""
        fields = self.pipeline.layout.unpack_row(face)
        return (fields.score >= self.min_score) & (compute_box_size(fields.box) >= min_face_size)


def _compute_default_min_face_size(size: Tensor) -> Tensor:
    small_image_size = size.reduce("Min") * config.SMALL_IMAGE_FACE_FRACTION
    large_image_size = op("Sqrt", size.reduce("Prod")) * config.LARGE_IMAGE_FACE_FRACTION
    usual_size = op("Min", small_image_size, float(config.DEFAULT_MIN_FACE_SIZE))
    return op("Max", usual_size, large_image_size, float(config.MIN_FACE_SIZE_LIMIT))


def _is_distinct(boxes: Tensor, box: Tensor) -> Tensor:
    """Return, for each of (N, 2, 2) boxes, whether its IoU with `box` is within the threshold."""
    signs = np.float32([[-1], [1]])  # with the minimum corner negated, a sum gives the sides
    signed_boxes = boxes * signs
    signed_box = box * signs
    sides = op("Relu", op("Min", signed_boxes, signed_box).reduce("Sum", 1))
    areas = signed_boxes.reduce("Sum", 1).reduce("Prod", 1) + compute_box_area(box)
    return sides.reduce("Prod", 1) * (1 + 1 / config.DUPLICATE_IOU_THRESHOLD) <= areas
