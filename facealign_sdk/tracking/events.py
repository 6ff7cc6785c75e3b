"""Blinks, winks, eye closures and yawns of tracked faces."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face, validate_faces
from facealign_sdk.markup import EYE_REGIONS
from facealign_sdk.validation import validate_number

type EventKind = Literal["blink", "wink", "eyes_closed", "yawn"]

# Hysteresis thresholds, in units of `Face.eye_openness` and `Face.mouth_openness`.
EYE_SHUT_THRESHOLD = 0.25
EYE_OPEN_THRESHOLD = 0.4
MIN_WINK_ASYMMETRY = 0.3
YAWN_START_THRESHOLD = 0.65
YAWN_END_THRESHOLD = 0.5

# For eyes whose resting openness is below the reference, both eye thresholds scale down with it.
REFERENCE_BASELINE = 0.6
MIN_BASELINE = 0.35
BASELINE_TIME_CONSTANT_SECONDS = 3.0

MAX_BLINK_SECONDS = 0.5
MIN_DURATION_SECONDS: dict[EventKind, float] = {
    "wink": 0.1,  # in a blink, one eye may lead the other by a frame or two
    "eyes_closed": MAX_BLINK_SECONDS,
    "yawn": 1.5,
}
OBSERVATION_TIMEOUT_SECONDS = 0.5  # a face or a part that is missing for longer ends its events
MIN_VISIBLE_FRACTION = 0.8  # of the landmarks of an eye or of the lips
MIN_MEAN_CONFIDENCE = 0.4  # of the same landmarks


@dataclass(frozen=True)
class Event:
    """Something that one face did. Times are in seconds, on the clock of the timestamps."""

    kind: EventKind
    track_id: int | None
    start: float
    """The first frame in which the state held."""
    end: float
    """The first frame in which it no longer held or, if none was seen, the last where it did."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values."""
        return asdict(self)


class _IntervalDetector:
    """Turns the per-frame values of one state into events."""

    def __init__(self, kind: EventKind, track_id: int | None) -> None:
        self._kind = kind
        self._track_id = track_id
        self._start: float | None = None
        self._last_active = -math.inf
        self._was_observed = False
        self._is_fully_observed = False

    @property
    def is_active(self) -> bool:
        return self._start is not None

    def update(self, state: bool | None, timestamp: float) -> Event | None:
        """Record whether the state holds (None is unknown), and return the event that this ends."""
        event = None
        if state is None:
            self._is_fully_observed = False
            if timestamp - self._last_active > OBSERVATION_TIMEOUT_SECONDS:
                event = self.get_active_event()
                self._start = None
        elif state:
            if self._start is None:
                self._start = timestamp
                self._is_fully_observed = self._was_observed
            self._last_active = timestamp
        elif self._start is not None:
            event = self._make_event(timestamp if self._was_observed else self._last_active)
            # An object that passes the eyes can resemble a brief closure as it arrives or leaves.
            if event is None and self._kind == "eyes_closed" and self._is_fully_observed:
                event = Event("blink", self._track_id, self._start, timestamp)
            self._start = None
        self._was_observed = state is not None
        return event

    def get_active_event(self) -> Event | None:
        return self._make_event(self._last_active)

    def _make_event(self, end: float) -> Event | None:
        # Rounding makes a duration of a whole number of frames independent of its start.
        if self._start is None or round(end - self._start, 6) < MIN_DURATION_SECONDS[self._kind]:
            return None
        return Event(self._kind, self._track_id, self._start, end)


class _TrackState:
    """The interval detectors of one track, and the resting openness of its eyes."""

    def __init__(self, track_id: int | None, timestamp: float) -> None:
        self._closure = _IntervalDetector("eyes_closed", track_id)
        self._wink = _IntervalDetector("wink", track_id)
        self._yawn = _IntervalDetector("yawn", track_id)
        self._baseline: float | None = None
        self.last_seen = timestamp

    def update(self, face: Face | None, timestamp: float) -> list[Event]:
        is_closed = is_winking = is_yawning = None
        if face is not None:
            is_closed, is_winking = self._classify_eyes(face, timestamp - self.last_seen)
            is_yawning = self._classify_mouth(face)
            self.last_seen = timestamp
        events = (
            self._closure.update(is_closed, timestamp),
            self._wink.update(is_winking, timestamp),
            self._yawn.update(is_yawning, timestamp),
        )
        return [event for event in events if event]

    def get_active_events(self) -> list[Event]:
        detectors = self._closure, self._wink, self._yawn
        return [event for detector in detectors if (event := detector.get_active_event())]

    def _classify_eyes(self, face: Face, elapsed_seconds: float) -> tuple[bool | None, bool | None]:
        """Return whether every visible eye is shut, and whether exactly one of two is."""
        if (both_eyes := face.eye_openness) is None:
            return None, None
        openness = [
            value
            for value, name in zip(both_eyes.tolist(), EYE_REGIONS, strict=True)
            if _is_measurable(face, face.markup.regions[name])
        ]
        if not openness:
            return None, None
        lowest = min(openness)
        highest = max(openness)
        if self._baseline is None:
            self._baseline = highest
        scale = min(max(self._baseline, MIN_BASELINE) / REFERENCE_BASELINE, 1)
        is_any_shut = lowest < scale * EYE_SHUT_THRESHOLD
        is_any_open = highest > scale * EYE_OPEN_THRESHOLD
        are_all_open = lowest > scale * EYE_OPEN_THRESHOLD
        is_closed = not is_any_open and (is_any_shut or self._closure.is_active)
        if self._wink.is_active:
            is_winking = is_any_open and not are_all_open
        else:
            is_winking = is_any_open and is_any_shut and highest - lowest > MIN_WINK_ASYMMETRY
        if not is_closed:
            weight = -math.expm1(-elapsed_seconds / BASELINE_TIME_CONSTANT_SECONDS)
            self._baseline += weight * (highest - self._baseline)
        return is_closed, is_winking if len(openness) == 2 else None

    def _classify_mouth(self, face: Face) -> bool | None:
        openness = face.mouth_openness
        lips = [index for pair in face.markup.lips for index in pair]
        if openness is None or not _is_measurable(face, lips):
            return None
        return openness > (YAWN_END_THRESHOLD if self._yawn.is_active else YAWN_START_THRESHOLD)


def _is_measurable(face: Face, indices: Sequence[int]) -> bool:
    """Return whether the landmarks at `indices` are visible and accurate, as far as is known."""
    return all(
        values is None or values[list(indices)].sum() >= minimum * len(indices)
        for values, minimum in (
            (face.visible, MIN_VISIBLE_FRACTION),
            (face.confidence, MIN_MEAN_CONFIDENCE),
        )
    )


class EventDetector:
    """Detects the events of one stream, from the faces that a `Tracker` returns."""

    def __init__(self) -> None:
        self._tracks: dict[int | None, _TrackState] = {}
        self._timestamp = -math.inf

    def update(self, faces: Iterable[Face], timestamp: float) -> list[Event]:
        """Return the events that have ended. Call it for every frame, with or without faces.

        Args:
            faces: The frame's faces, each with its own `track_id`.
            timestamp: The frame's time in seconds. An earlier one than the last, as after a
                seek, flushes the detector first.
        """
        validate_number("timestamp", timestamp, -math.inf)
        timestamp = float(timestamp)
        faces_by_id = _index_by_track_id(faces)
        events = self.flush() if timestamp < self._timestamp else []
        self._timestamp = timestamp
        for track_id in faces_by_id:
            if track_id not in self._tracks:
                self._tracks[track_id] = _TrackState(track_id, timestamp)
        for track_id, track in list(self._tracks.items()):
            events += track.update(faces_by_id.get(track_id), timestamp)
            if timestamp - track.last_seen > OBSERVATION_TIMEOUT_SECONDS:
                del self._tracks[track_id]
        return events

    def get_active_events(self) -> list[Event]:
        """Return the closures, winks and yawns in progress; `end` is their latest frame."""
        return [event for track in self._tracks.values() for event in track.get_active_events()]

    def flush(self) -> list[Event]:
        """End the stream: return the events in progress, and reset the detector."""
        events = self.get_active_events()
        self._tracks.clear()
        self._timestamp = -math.inf
        return events


def _index_by_track_id(faces: Iterable[Face]) -> dict[int | None, Face]:
    faces_by_id: dict[int | None, Face] = {}
    for face in validate_faces(faces):
        if face.track_id in faces_by_id:
            raise FaceAlignError(
                f"two of the faces have track_id={face.track_id}: pass the result of Tracker.update"
            )
        faces_by_id[face.track_id] = face
    return faces_by_id
