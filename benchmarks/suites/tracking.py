"""Suites that score the tracker on synthetic clips of 300-W's test faces."""

import math
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks import metrics
from benchmarks.datasets import load_300w_scenes, load_portraits
from benchmarks.scenes import BACKGROUND_LEVEL, VGA, Scene, paste_head, render_scene
from benchmarks.suites.results import Metrics, make_error, make_failure_rate, make_success_rate
from facealign_sdk import Aligner, Face, Tracker
from facealign_sdk.geometry import FloatArray
from facealign_sdk.io.images import load_image
from facealign_sdk.model.loader import Model
from training.datasets import readers

FACE_SIZE = 160
FRAME_RATE = 30
NOISE_SIGMA = 4
WARMUP_FRAME_COUNT = 5


def _track_and_detect(
    aligner: Aligner, scenes: Iterable[Scene]
) -> tuple[FloatArray, FloatArray] | None:
    """Return the (T, N, 2) points of the tracker and of `detect`, or None if either misses.

    The unit is one percent of the inter-ocular distance.
    """
    tracker = Tracker(aligner)
    tracked_points = []
    detected_points = []
    for image, labels in scenes:
        tracked_face = metrics.match_face(tracker.update(image), labels)
        detected_face = metrics.match_face(aligner.detect(image), labels)
        if tracked_face is None or detected_face is None:
            return None
        unit = metrics.compute_inter_ocular_distance(labels) / 100
        tracked_points.append(tracked_face.landmarks / unit)
        detected_points.append(detected_face.landmarks / unit)
    return np.array(tracked_points), np.array(detected_points)


def _get_track_id(faces: list[Face], scene: Scene) -> int | None:
    face = metrics.match_face(faces, scene.points)
    return face.track_id if face else None


def _is_single_track(track_ids: Iterable[int | None]) -> bool:
    distinct_ids = set(track_ids)
    return len(distinct_ids) == 1 and None not in distinct_ids


def evaluate_tracking(model: Model, data_root: Path) -> Metrics:
    """Score the tracker's smoothing.

    `jitter` is its frame-to-frame displacement over that of `detect`, on a still, noisy face.
    `lag` is its distance from `detect` on a face that moves by up to 15% of its size a frame.
    """
    aligner = Aligner(model)
    rng = np.random.default_rng(0)
    noise_frames = rng.normal(0, NOISE_SIGMA, (30, *VGA[::-1], 3)).round().astype(np.int16)
    jitters = []
    lags = []
    sweep_outcomes = []
    rotation_outcomes = []
    for source in load_300w_scenes(data_root, 35):
        image, labels = render_scene(source, FACE_SIZE)
        noisy_scenes = (
            Scene((image + noise).clip(0, 255).astype(np.uint8), labels) for noise in noise_frames
        )
        if trajectories := _track_and_detect(aligner, noisy_scenes):
            tracked_step, detected_step = (
                metrics.compute_distances(points[1:], points[:-1])[WARMUP_FRAME_COUNT:].mean()
                for points in trajectories
            )
            jitters.append(tracked_step / detected_step)
        centers = (320 + 240j + FACE_SIZE * math.sin(0.15 * index) for index in range(45))
        moving_scenes = (render_scene(source, FACE_SIZE, center=center) for center in centers)
        if trajectories := _track_and_detect(aligner, moving_scenes):
            lags.append(metrics.compute_distances(*trajectories).mean())
        sweep_outcomes.append(trajectories is not None)
        tracker = Tracker(aligner)
        rolling_scenes = (render_scene(source, FACE_SIZE, roll=6 * index) for index in range(61))
        track_ids = (_get_track_id(tracker.update(scene.image), scene) for scene in rolling_scenes)
        rotation_outcomes.append(_is_single_track(track_ids))
    return {
        "jitter": make_error(np.mean(jitters)),
        "lag": make_error(np.mean(lags)),
        "found_in_sweep": make_success_rate(sweep_outcomes, tolerated_count=0),
        "found_in_full_turn": make_success_rate(rotation_outcomes, tolerated_count=0),
    }


def _keeps_id_with_intervals(aligner: Aligner, source: Scene, intervals: Iterable[float]) -> bool:
    """Track a face that moves 8 px a frame, with `intervals` in seconds between timestamps."""
    tracker = Tracker(aligner)
    track_ids = []
    for index, timestamp in enumerate(np.cumsum(list(intervals)).tolist()):
        scene = render_scene(source, FACE_SIZE, center=200 + 240j + 8 * index)
        track_ids.append(_get_track_id(tracker.update(scene.image, timestamp), scene))
    return _is_single_track(track_ids)


def _keeps_ids_in_crossing(
    aligner: Aligner, far_source: Scene, near_source: Scene, vertical_offset: float
) -> bool:
    """Track two 100 px heads that pass each other, each at 8 px a frame."""
    tracker = Tracker(aligner)
    background = np.full((*VGA[::-1], 3), BACKGROUND_LEVEL, np.uint8)
    track_ids = []
    for index, offset in enumerate(range(-160, 161, 8)):
        far = paste_head(background, far_source, 100, 320 + 240j + offset)
        near = paste_head(far.image, near_source, 100, complex(320 - offset, 240 + vertical_offset))
        faces = tracker.update(near.image, index / FRAME_RATE)
        track_ids.append((_get_track_id(faces, far), _get_track_id(faces, near)))
    return None not in track_ids[-1] and track_ids[WARMUP_FRAME_COUNT] == track_ids[-1]


def _leaks_id_over_gray_cut(aligner: Aligner, shots: Iterable[Scene]) -> bool:
    """Track two still shots in grayscale, and return whether an id appears in both."""
    tracker = Tracker(aligner)
    shot_ids = []
    for shot in shots:
        image = cv2.cvtColor(shot.image, cv2.COLOR_RGB2GRAY)
        shot_ids.append({face.track_id for _ in range(8) for face in tracker.update(image)})
    return bool(shot_ids[0] & shot_ids[1])


def evaluate_track_ids(model: Model, data_root: Path) -> Metrics:
    """Score the percentage of clips whose ids survive irregular timestamps and crossings.

    `leaked_over_gray_cut` is the percentage of 48 cuts that an id crosses. The person and the
    background change, but not the face's size or position.
    """
    aligner = Aligner(model)
    rng = np.random.default_rng(0)
    sources = load_portraits(data_root, 49)
    pairs = list(pairwise(sources))
    shots = (
        render_scene(source, FACE_SIZE, background=load_image(background.path))
        for source, background in zip(
            sources, readers.read_no_faces(data_root, "test"), strict=False
        )
    )
    one_short_interval = np.full(20, 1 / FRAME_RATE)
    one_short_interval[10] = 0.001
    return {
        "kept_with_1_ms_interval": make_success_rate(
            _keeps_id_with_intervals(aligner, source, one_short_interval) for source in sources[:16]
        ),
        "kept_with_random_intervals": make_success_rate(
            _keeps_id_with_intervals(aligner, source, rng.uniform(0.001, 2 / FRAME_RATE, 20))
            for source in sources[:16]
        ),
        "kept_in_crossing": make_success_rate(
            _keeps_ids_in_crossing(aligner, *pair, vertical_offset=20 * (index % 4))
            for index, pair in enumerate(pairs[:32])
        ),
        "leaked_over_gray_cut": make_failure_rate(
            _leaks_id_over_gray_cut(aligner, pair) for pair in pairwise(shots)
        ),
    }
