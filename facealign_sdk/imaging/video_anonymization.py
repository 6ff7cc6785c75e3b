"""Covering every head of a video, including the frames in which the search missed one."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from typing import NamedTuple

import numpy as np

from facealign_sdk.geometry import FloatArray, ImageArray, compute_bounding_box
from facealign_sdk.imaging.anonymization import cover_outlines
from facealign_sdk.imaging.head_detection import Head, HeadDetector, get_search_interval

type Frame = tuple[ImageArray, float]  # an (H, W, 3) image, and its timestamp in seconds

_HOLD_SECONDS = 0.5  # for which a head stays covered before it is found and after it is lost
_HOLD_FRAME_RANGE = (4, 20)  # the upper limit bounds the frames in memory
_SEARCH_THREAD_COUNT = 2

# A track is held if it has one confident detection or several weak ones.
_CONFIDENT_SCORE = 0.5
_MIN_WEAK_DETECTION_COUNT = 4

_VELOCITY_STEP_COUNT = 3  # consecutive detections over which a velocity is measured
_MAX_SIZE_RATIO = 2  # between two detections of one head
_MAX_DISTANCE = 0.5  # head diameters from the predicted position, after one frame
_MAX_DISTANCE_PER_MISSED_FRAME = 0.1
_MAX_EXTRAPOLATION = 1.0  # head diameters; the velocity of a short track is noisy


class _Detection(NamedTuple):
    frame_index: int
    outline: FloatArray
    center: complex
    diameter: float


class _Track:
    """The recent detections of one head, at most one for each frame."""

    def __init__(self) -> None:
        self.detections: deque[_Detection] = deque()
        self._detection_count = 0
        self._is_held = False

    def add_detection(self, detection: _Detection, score: float) -> None:
        self.detections.append(detection)
        self._detection_count += 1
        self._is_held |= (
            score >= _CONFIDENT_SCORE or self._detection_count >= _MIN_WEAK_DETECTION_COUNT
        )

    def compute_match_cost(self, detection: _Detection) -> float:
        """Return the distance from the predicted position, where 1 is the most that matches."""
        last = self.detections[-1]
        frame_gap = detection.frame_index - last.frame_index
        size_ratio = detection.diameter / last.diameter
        if not frame_gap or not 1 / _MAX_SIZE_RATIO < size_ratio < _MAX_SIZE_RATIO:
            return np.inf
        predicted_center = last.center + self._estimate_velocity(-1) * frame_gap
        distance = min(abs(detection.center - center) for center in (last.center, predicted_center))
        limit = _MAX_DISTANCE + _MAX_DISTANCE_PER_MISSED_FRAME * (frame_gap - 1)
        return distance / (limit * last.diameter)

    def compute_outline(self, frame_index: int, hold_frame_count: int) -> FloatArray | None:
        """Return the area to cover in a frame. Frames must be requested in order."""
        detections = self.detections
        while (
            len(detections) > _VELOCITY_STEP_COUNT + 1
            and detections[_VELOCITY_STEP_COUNT].frame_index <= frame_index
        ):
            detections.popleft()
        earlier = [detection for detection in detections if detection.frame_index <= frame_index]
        later = detections[len(earlier)] if len(earlier) < len(detections) else None
        if earlier and earlier[-1].frame_index == frame_index:
            return earlier[-1].outline
        if earlier and later:  # the hull of both ends contains the path between them
            return np.concatenate((earlier[-1].outline, later.outline))
        end_index = -1 if earlier else 0
        nearest = detections[end_index]
        frame_gap = frame_index - nearest.frame_index
        if not self._is_held or abs(frame_gap) > hold_frame_count:
            return None
        shift = self._estimate_velocity(end_index) * frame_gap
        shift /= max(abs(shift) / (_MAX_EXTRAPOLATION * nearest.diameter), 1)
        moved_outline = nearest.outline + np.float32((shift.real, shift.imag))
        return np.concatenate((nearest.outline, moved_outline))

    def _estimate_velocity(self, end_index: int) -> complex:
        """Return the pixels per frame at the start (`end_index` 0) or the end (-1)."""
        step_count = min(len(self.detections) - 1, _VELOCITY_STEP_COUNT)
        end = self.detections[end_index]
        inner = self.detections[step_count if end_index == 0 else -1 - step_count]
        return (end.center - inner.center) / ((end.frame_index - inner.frame_index) or 1)


def bridge_gaps[Item](
    items: Iterable[tuple[Item, list[Head]]], hold_frame_count: int
) -> Generator[tuple[Item, list[FloatArray]]]:
    """Yield each frame's item with the outlines to cover, `hold_frame_count` frames late.

    Besides the frame's own heads, those are the heads of up to `hold_frame_count` earlier and
    later frames that it lacks.
    """
    tracks: list[_Track] = []
    pending: deque[tuple[int, Item]] = deque()

    def pop_frame() -> tuple[Item, list[FloatArray]]:
        index, item = pending.popleft()
        oldest_index = index - hold_frame_count
        tracks[:] = [track for track in tracks if track.detections[-1].frame_index >= oldest_index]
        outlines = (track.compute_outline(index, hold_frame_count) for track in tracks)
        return item, [outline for outline in outlines if outline is not None]

    for frame_index, (item, heads) in enumerate(items):
        for head in heads:
            x1, y1, x2, y2 = compute_bounding_box(head.outline).tolist()
            center = complex(x1 + x2, y1 + y2) / 2
            detection = _Detection(frame_index, head.outline, center, max(x2 - x1, y2 - y1, 1))
            _match_track(tracks, detection).add_detection(detection, head.score)
        pending.append((frame_index, item))
        if len(pending) > hold_frame_count:
            yield pop_frame()
    while pending:
        yield pop_frame()


def _match_track(tracks: list[_Track], detection: _Detection) -> _Track:
    """Return the track that `detection` continues, or append a new one to `tracks`."""
    costs = [track.compute_match_cost(detection) for track in tracks]
    if costs and min(costs) <= 1:
        return tracks[costs.index(min(costs))]
    tracks.append(_Track())
    return tracks[-1]


def anonymize_frames(
    frames: Iterable[Frame], frame_rate: float, detector: HeadDetector, method: str
) -> Generator[tuple[Frame, int]]:
    """Cover the heads of each frame in place, and yield it with the number of covered areas."""
    hold_frame_count = int(np.clip(round(_HOLD_SECONDS * frame_rate), *_HOLD_FRAME_RANGE))
    for frame, outlines in bridge_gaps(_detect_heads(frames, detector), hold_frame_count):
        cover_outlines(frame[0], outlines, method)
        yield frame, len(outlines)


def _detect_heads(
    frames: Iterable[Frame], detector: HeadDetector
) -> Generator[tuple[Frame, list[Head]]]:
    """Yield each frame with its heads, which threads detect while the caller encodes."""
    frames = iter(frames)
    if (first_frame := next(frames, None)) is None:
        return
    interval = get_search_interval(first_frame[0])

    def detect_in_batch(batch: tuple[Frame, ...]) -> Iterable[tuple[Frame, list[Head]]]:
        return zip(batch, detector.detect_in_frames([image for image, _ in batch]), strict=True)

    batches = batched(chain([first_frame], frames), interval, strict=False)
    with ThreadPoolExecutor(_SEARCH_THREAD_COUNT) as pool:
        for results in pool.map(detect_in_batch, batches, buffersize=_SEARCH_THREAD_COUNT):
            yield from results
