"""Tracker suites on the real clips in `videos/`, with model-labelled annotations."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks import metrics
from benchmarks.suites.results import (
    Direction,
    Metric,
    Metrics,
    make_failure_count,
    make_failure_rate,
)
from facealign_sdk import Aligner, Face, Tracker
from facealign_sdk.geometry import ImageArray, compute_box_center
from facealign_sdk.io.video import VideoReader
from facealign_sdk.model.loader import Model

MIN_CONFIDENT_SCORE = 0.9
MAX_FALSE_TRACK_FRAME_COUNT = 5
# several-people-cuts.mp4: the first frame of each shot after the first, and the frames in which
# a large profile leaves the frame once and returns.
CUT_FRAME_INDICES = (20, 82, 211)
PROFILE_FRAMES = slice(43, 82)
MIN_PROFILE_SIZE = 85  # pixels; the faces behind it are smaller
# crowd-1080p.mp4: every face is centered between these rows. Above them is architecture, and
# below them are clothes and hands.
CROWD_FACE_ROWS = (500, 930)

type FacesByFrame = Sequence[Sequence[Face]]


def _read_frames(path: Path) -> Iterator[tuple[ImageArray, float]]:
    with VideoReader(path) as reader:
        yield from reader


def count_ids_across_cuts(tracked: FacesByFrame, cut_indices: Sequence[int]) -> int:
    shots_by_id = defaultdict(set)
    for index, faces in enumerate(tracked):
        for face in faces:
            shots_by_id[face.track_id].add(bisect_right(cut_indices, index))
    return sum(len(shots) > 1 for shots in shots_by_id.values())


def evaluate_cuts_clip(model: Model, data_root: Path) -> Metrics:
    """Score ids across cuts, and the faces that `detect` scores over 0.9 but the tracker misses."""
    aligner = Aligner(model)
    tracker = Tracker(aligner)
    tracked = []
    misses = []
    for image, timestamp in _read_frames(data_root / "videos/several-people-cuts.mp4"):
        tracked.append(tracker.update(image, timestamp))
        misses.append(
            [
                metrics.match_face(tracked[-1], face.landmarks) is None
                for face in aligner.detect(image)
                if (face.score or 0) > MIN_CONFIDENT_SCORE
            ]
        )
    has_profile = [
        any(face.size > MIN_PROFILE_SIZE for face in faces) for faces in tracked[PROFILE_FRAMES]
    ]
    return {
        "ids_across_cuts": make_failure_count(count_ids_across_cuts(tracked, CUT_FRAME_INDICES)),
        "confident_faces": Metric(sum(map(len, misses))),
        "missing": make_failure_rate(is_missing for frame in misses for is_missing in frame),
        "missing_after_cuts": make_failure_count(
            sum(sum(misses[index]) for index in CUT_FRAME_INDICES)
        ),
        "profile_frames": Metric(sum(has_profile), Direction.HIGHER_IS_BETTER, 2),
        "profile_dropouts": make_failure_count(
            sum(before and not after for before, after in pairwise(has_profile)), tolerance=1
        ),
    }


def count_false_frames(tracked: FacesByFrame, face_rows: tuple[int, int]) -> list[int]:
    """Return, for each track that is ever centered outside `face_rows`, its frames there."""
    top, bottom = face_rows
    frame_counts = Counter(
        face.track_id
        for faces in tracked
        for face in faces
        if not top <= compute_box_center(face.box).imag <= bottom
    )
    return list(frame_counts.values())


def evaluate_crowd_clip(model: Model, data_root: Path) -> Metrics:
    """Score the false tracks: those centered outside `CROWD_FACE_ROWS`."""
    tracker = Tracker(Aligner(model))
    frames = _read_frames(data_root / "videos/crowd-1080p.mp4")
    tracked = [tracker.update(image, timestamp) for image, timestamp in frames]
    frame_counts = count_false_frames(tracked, CROWD_FACE_ROWS)
    return {
        "lasting_false_tracks": make_failure_count(
            sum(count > MAX_FALSE_TRACK_FRAME_COUNT for count in frame_counts)
        ),
        "longest_false_track": Metric(max(frame_counts, default=0)),
        "faces_per_frame": Metric((sum(map(len, tracked)) - sum(frame_counts)) / len(tracked)),
    }
