import numpy as np
import pytest

from facealign_sdk import Event, EventDetector, Face, FaceAlignError
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import IBUG68

FRAME_RATE = 20
EYES = range(36, 48)
OPEN = {}
SHUT = {"eyes": (0, 0)}
HIDDEN = {"eyes": (0, 0), "hidden": EYES}
MISSING = None


def make_face(eyes=(0.8, 0.8), mouth=0, hidden=(), confidence=0.9, track_id=7):
    """Build a face with the given openness. Its outer eye corners are 100 px apart."""
    points = np.zeros((68, 2), np.float32)
    points[45, 0] = 100
    points[[lower for _, lower in IBUG68.lids], 1] = 1.5 + 9.5 * np.repeat(eyes, 2)
    points[[lower for _, lower in IBUG68.lips], 1] = 40 * mouth
    return Face(
        points,
        compute_bounding_box(points),
        confidence=np.full(68, confidence, np.float32),
        visible=~np.isin(np.arange(68), hidden),
        track_id=track_id,
    )


def detect_events(*segments, detector=None):
    """Return (kind, start, end) for segments of (seconds, arguments of `make_face` or None)."""
    detector = detector or EventDetector()
    frames = [
        [] if options is None else [make_face(**options)]
        for seconds, options in segments
        for _ in range(round(seconds * FRAME_RATE))
    ]
    return [
        (event.kind, event.start, event.end)
        for index, faces in enumerate(frames)
        for event in detector.update(faces, index / FRAME_RATE)
    ]


@pytest.mark.parametrize(
    ("seconds", "options", "kind"),
    [
        (0.05, SHUT, "blink"),
        (0.4, SHUT, "blink"),
        (3.5, SHUT, "eyes_closed"),
        (0.4, {"eyes": (0, 0.8)}, "wink"),
        (2, {"eyes": (0.6, 0.1)}, "wink"),
        (3, {"mouth": 1}, "yawn"),
    ],
)
def test_update_reports_event_with_start_and_end(seconds, options, kind):
    assert detect_events((1, OPEN), (seconds, options), (1, OPEN)) == [(kind, 1, 1 + seconds)]


@pytest.mark.parametrize(
    "segments",
    [
        [(0.2, HIDDEN)],
        [(3, HIDDEN)],
        [(0.1, SHUT), (0.2, HIDDEN), (0.1, SHUT)],
        [(1, HIDDEN), (0.1, SHUT)],
        [(0.2, SHUT | {"confidence": 0.1})],
        [(1, {"eyes": (0, 0.8), "hidden": range(36, 42)})],
        [(3, {"mouth": 1, "hidden": range(48, 68)})],
        [(0.5, {"mouth": 1})],
        [(3, {"mouth": 0.55})],
        [(0.1, SHUT), (1, MISSING)],
    ],
)
def test_update_reports_nothing_for_hidden_part_or_speech(segments):
    assert detect_events((1, OPEN), *segments, (1, OPEN)) == []


def test_update_reports_one_blink_for_noisy_asymmetric_closure():
    segments = [(0.05, {"eyes": eyes}) for eyes in ((0.1, 0.6), (0, 0), (0.3, 0.3), (0.1, 0.1))]
    assert detect_events((1, OPEN), *segments, (1, OPEN)) == [("blink", 1.05, 1.2)]


def test_update_adapts_to_narrow_eyes():
    narrow = {"eyes": (0.3, 0.3)}
    events = detect_events((1, narrow), (1, {"eyes": (0.2, 0.2)}), (0.2, SHUT), (2, narrow))
    assert events == [("blink", 2, 2.2)]


def test_update_bridges_brief_dropout_in_closure():
    events = detect_events((1, OPEN), (1, SHUT), (0.2, MISSING), (1, SHUT), (1, OPEN))
    assert events == [("eyes_closed", 1, 3.2)]


@pytest.mark.parametrize("options", [MISSING, HIDDEN])
def test_update_ends_closure_at_last_observation(options):
    assert detect_events((1, OPEN), (2, SHUT), (1, options)) == [("eyes_closed", 1, 2.95)]


def test_flush_returns_active_events_once():
    detector = EventDetector()
    assert detect_events((1, OPEN), (2, SHUT | {"mouth": 1}), detector=detector) == []
    expected = [Event("eyes_closed", 7, 1, 2.95), Event("yawn", 7, 1, 2.95)]
    assert detector.get_active_events() == expected
    assert detector.flush() == expected
    assert detector.flush() == []


def test_update_flushes_when_timestamp_decreases():
    detector = EventDetector()
    detect_events((2, SHUT), detector=detector)
    assert detector.update([make_face()], 0) == [Event("eyes_closed", 7, 0, 1.95)]


def test_update_separates_tracks():
    detector = EventDetector()
    events = []
    for index, openness in enumerate((0.8, 0, 0.8)):
        faces = [make_face(track_id=1), make_face((openness, openness), track_id=2)]
        events += detector.update(faces, index / 10)
    assert [event.to_dict() for event in events] == [
        {"kind": "blink", "track_id": 2, "start": 0.1, "end": 0.2}
    ]


def test_update_rejects_untracked_faces_and_missing_timestamp():
    with pytest.raises(FaceAlignError, match="track_id=None"):
        EventDetector().update([make_face(track_id=None)] * 2, 0)
    with pytest.raises(FaceAlignError, match="timestamp"):
        EventDetector().update([], None)
