"""A search for heads that favors recall: a low threshold, small faces and any rotation."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from facealign_sdk.aligner import Aligner, get_cascade
from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box
from facealign_sdk.imaging.outlines import compute_head_outline, estimate_head_outline
from facealign_sdk.imaging.raster import clip_bounds
from facealign_sdk.inference import config
from facealign_sdk.inference.cascade import Cascade
from facealign_sdk.inference.detector import Candidate
from facealign_sdk.inference.scoring import compute_sigmoid
from facealign_sdk.model.loader import Model, list_bundled_models

_IMAGE_MIN_SCORE = 0.07  # for upright faces in a still image, which gets no second chance
_ROTATED_MIN_SCORE = 0.4  # for rotated faces in a still image, which are rare
_DEFAULT_MIN_SCORE = 0.2  # in video
_UNVERIFIED_MIN_SCORE = 0.65  # the detector's own, for a face that FNM or LAM rejects
_MIN_COVERED_FRACTION = 0.85  # of a head's area, for another head to make it redundant
_SMALL_FACE_RATIO = 0.5  # of the default `min_face_size`

# A low threshold admits much of the background, so each search verifies only this many of the
# candidates below the detector's own gate, those with the highest logits.
_WEAK_CANDIDATES_PER_IMAGE = 100
_WEAK_CANDIDATES_PER_ROTATION = 20
_WEAK_CANDIDATES_PER_FRAME = 4

_PIXELS_PER_INTERVAL_FRAME = 260_000  # the full search runs on every frame up to about 720x540
_MAX_SEARCH_INTERVAL = 8  # frames
_MAX_WINDOW_COUNT = 6  # with more windows than this, a search of the whole frame is as fast
_WINDOW_PADDING = 64  # pixels around a head


class Head(NamedTuple):
    outline: FloatArray
    """(N, 2) points in image pixels, whose convex hull is the head."""
    score: float


class _Search(NamedTuple):
    min_face_size: float
    any_rotation: bool
    max_weak_candidates: int
    min_score: float = _DEFAULT_MIN_SCORE


class _BoundedCascade(Cascade):
    """A cascade that verifies at most `max_weak_candidates` below the detector's gate."""

    def __init__(self, model: Model, min_score: float | None, search: _Search) -> None:
        min_score = search.min_score if min_score is None else min_score
        super().__init__(
            model, search.min_face_size, min_score, None, any_rotation=search.any_rotation
        )
        self._gate = model.score.detector_gate
        self._max_weak_candidates = search.max_weak_candidates

    def detect_candidates(
        self, image: ImageArray, min_face_size: float, *, finest_only: bool = False
    ) -> list[Candidate]:
        candidates = super().detect_candidates(image, min_face_size, finest_only=finest_only)
        strong_count = sum(candidate.logit > self._gate for candidate in candidates)
        return candidates[: strong_count + self._max_weak_candidates]


class HeadDetector:
    """Finds heads in (H, W, 3) uint8 images. It can be shared between threads, and pickled.

    Args:
        model: As in `Aligner`. None is "default", or "mesh" in an installation without it.
        min_score: As in `Aligner`. None is each search's own default.
        min_face_size: In pixels. None is half of `Aligner`'s default.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model | None = None,
        min_score: float | None = None,
        min_face_size: float | None = None,
    ) -> None:
        if model is None:
            model = "default" if "default" in list_bundled_models() else "mesh"
        aligner = Aligner(model, min_face_size=min_face_size, min_score=min_score or 0)
        self._arguments = model, min_score, min_face_size
        self._min_face_size = min_face_size
        loaded_model = get_cascade(aligner).pipeline.model
        self._get_cascade = lru_cache(8)(
            lambda search: _BoundedCascade(loaded_model, min_score, search)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._arguments

    def detect_in_image(self, image: ImageArray) -> list[Head]:
        """Search at every rotation, for faces of the usual sizes and for small ones."""
        heads: list[Head] = []
        sizes = dict.fromkeys(self._get_face_sizes(image))
        for size in sizes:
            for search in (
                _Search(size, True, _WEAK_CANDIDATES_PER_ROTATION, _ROTATED_MIN_SCORE),
                _Search(size, False, _WEAK_CANDIDATES_PER_IMAGE, _IMAGE_MIN_SCORE),
            ):
                heads += _select_uncovered(self._search(image, search), heads)
        for size in sizes:
            heads += self._find_unverified(image, size, heads)
        return heads

    def detect_in_frames(self, frames: Sequence[ImageArray]) -> list[list[Head]]:
        """Return the heads of each of about `get_search_interval` consecutive frames.

        Every frame gets the search of `Aligner.detect`, at the lower threshold. The searches for
        rotated and for small faces cover the whole of the middle frame, and in the other frames
        the surroundings of what they found there.
        """
        middle_index = len(frames) // 2
        middle_frame = frames[middle_index]
        usual_size, small_size = self._get_face_sizes(middle_frame)
        upright_search = _Search(usual_size, False, _WEAK_CANDIDATES_PER_FRAME)
        heads_by_frame = [self._search(frame, upright_search) for frame in frames]
        for search in (
            _Search(small_size, False, 2 * _WEAK_CANDIDATES_PER_FRAME),
            _Search(usual_size, True, 0),
        ):
            new_heads = self._search(middle_frame, search)
            new_heads = _select_uncovered(new_heads, heads_by_frame[middle_index])
            for index, (frame, heads) in enumerate(zip(frames, heads_by_frame, strict=True)):
                is_middle = index == middle_index
                heads.extend(
                    new_heads if is_middle else self._search_near(frame, new_heads, search)
                )
        return heads_by_frame

    def _get_face_sizes(self, image: ImageArray) -> tuple[float, float]:
        """Return the `min_face_size` of the usual search and of the search for small faces."""
        height, width = image.shape[:2]
        usual_size = config.compute_default_min_face_size(width, height)
        small_size = self._min_face_size or max(
            _SMALL_FACE_RATIO * usual_size, config.MIN_FACE_SIZE_LIMIT
        )
        return max(usual_size, small_size), small_size

    def _search(self, image: ImageArray, search: _Search) -> list[Head]:
        faces = self._get_cascade(search).detect_faces(image)
        return [Head(compute_head_outline(face), face.score or 0) for face in faces]

    def _find_unverified(
        self, image: ImageArray, min_face_size: float, known_heads: Sequence[Head]
    ) -> list[Head]:
        """Return a head for each confident candidate that `known_heads` leave uncovered.

        The landmark networks reject many blurred or mostly hidden faces that the detector finds.
        """
        cascade = self._get_cascade(_Search(min_face_size, False, 0, _UNVERIFIED_MIN_SCORE))
        min_score = max(cascade.min_score, _UNVERIFIED_MIN_SCORE)
        boxes = []
        for (x1, y1, x2, y2), logit in cascade.detect_candidates(image, min_face_size):
            score = compute_sigmoid(logit)
            if score >= min_score and x2 - x1 >= min_face_size:
                corners = np.array(((x1, y1), (x2, y1), (x2, y2), (x1, y2)), np.float32)
                boxes.append(Head(corners, score))
        return [
            Head(estimate_head_outline(compute_bounding_box(corners).tolist()), score)
            for corners, score in _select_uncovered(boxes, known_heads)
        ]

    def _search_near(self, image: ImageArray, heads: Sequence[Head], search: _Search) -> list[Head]:
        """Search a window around each of `heads`, which come from a nearby frame."""
        if len(heads) > _MAX_WINDOW_COUNT:
            return self._search(image, search)
        new_heads = []
        for head in heads:
            box = compute_bounding_box(head.outline).reshape(2, 2)
            corners = box + np.float32(((-_WINDOW_PADDING,), (_WINDOW_PADDING,)))
            left, top, right, bottom = clip_bounds(corners, image.shape)
            window = image[top:bottom, left:right]
            offset = np.float32((left, top))
            window_heads = self._search(window, search._replace(max_weak_candidates=1))
            new_heads += [Head(outline + offset, score) for outline, score in window_heads]
        return new_heads


def get_search_interval(frame: ImageArray) -> int:
    """Return how many frames of this size to pass to `HeadDetector.detect_in_frames`."""
    interval = round(frame.shape[0] * frame.shape[1] / _PIXELS_PER_INTERVAL_FRAME)
    return min(max(interval, 1), _MAX_SEARCH_INTERVAL)


def _select_uncovered(heads: Sequence[Head], known_heads: Sequence[Head]) -> list[Head]:
    """Return the `heads` that do not lie almost entirely within one of `known_heads`."""
    hulls = [cv2.convexHull(head.outline) for head in known_heads]
    boxes = np.reshape([compute_bounding_box(head.outline) for head in known_heads], (-1, 4))

    def is_covered(head: Head) -> bool:
        center = head.outline.mean(0)
        indices = np.flatnonzero(((boxes[:, :2] < center) & (center < boxes[:, 2:])).all(1))
        hull = cv2.convexHull(head.outline)
        min_area = _MIN_COVERED_FRACTION * cv2.contourArea(hull)
        return any(cv2.intersectConvexConvex(hull, hulls[index])[0] > min_area for index in indices)

    return [head for head in heads if not is_covered(head)]
