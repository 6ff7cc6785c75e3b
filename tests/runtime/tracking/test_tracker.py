from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.metrics import compute_nme
from benchmarks.scenes import Scene, render_scene
from facealign_sdk import Aligner, FaceAlignError, Tracker
from facealign_sdk.markup import IBUG68
from facealign_sdk.tracking.smoothing import Smoother


@pytest.fixture
def make_frame(sample_image, face):
    """Return a function that renders a face at each center; later ones are in front."""
    head = Scene(sample_image[55:195, 165:285], face.landmarks - np.float32((165, 55)))

    def render_frame(*centers, size=80, roll=0):
        pixels = np.full((480, 640, 3), 118, np.uint8)
        for center in centers:
            pixels = render_scene(head, size, center=center, roll=roll, background=pixels).image
        return pixels

    return render_frame


def get_track_ids(faces):
    return [face.track_id for face in faces]


def test_id_is_stable_through_full_rotation(aligner, make_frame):
    tracker = Tracker(aligner)
    assert {
        tuple(get_track_ids(tracker.update(make_frame(320 + 240j, roll=6 * step))))
        for step in range(61)
    } == {(0,)}


@pytest.mark.parametrize("model", ["default", "paper"])
def test_lost_track_keeps_id_until_timeout(model, make_frame):
    tracker, present = Tracker(Aligner(model)), make_frame(300 + 200j)
    actual = [
        get_track_ids(tracker.update(image, time))
        for image, time in [
            (present, 0),
            (make_frame(), 0.1),
            (present, 0.5),
            (make_frame(), 0.6),
            (present, 3),
        ]
    ]
    assert actual == [[0], [], [0], [], [1]]
    tracker.reset()
    assert get_track_ids(tracker.update(present)) == [2]


@pytest.mark.parametrize("size", [30, 46, 60, 150])
@pytest.mark.parametrize("y", [90, 165, 240, 320, 400])
def test_new_face_is_found_within_scan_period(aligner, make_frame, size, y):
    tracker, first = Tracker(aligner), make_frame(120 + 240j)
    tracker.update(first)
    both = np.hstack((first[:, :320], make_frame(complex(480, y), size=size)[:, 320:]))
    assert [get_track_ids(tracker.update(both)) for _ in range(7)][-1] == [0, 1]


def test_ids_survive_crossing(aligner, make_frame):
    tracker = Tracker(aligner)
    for step in range(50):
        faces = tracker.update(
            make_frame(complex(120 + 8 * step, 240), complex(520 - 8 * step, 245))
        )
        if not step:
            left_to_right = get_track_ids(sorted(faces, key=lambda face: face.box[0]))
    assert get_track_ids(sorted(faces, key=lambda face: -face.box[0])) == left_to_right


def test_max_faces_evicts_no_active_track(make_frame):
    tracker, first = Tracker(Aligner(max_faces=1)), make_frame(120 + 240j)
    tracker.update(first)
    both = np.hstack((first[:, :320], make_frame(480 + 240j, size=150)[:, 320:]))
    assert {
        (face.track_id, face.size < 100) for _ in range(10) for face in tracker.update(both)
    } == {(0, True)}


def test_cut_changes_id_and_resize_does_not(aligner, make_frame):
    tracker, first = Tracker(aligner), make_frame(300 + 200j)
    (before,) = tracker.update(first)
    (halved,) = tracker.update(cv2.resize(first, (320, 240)))
    assert halved.track_id == 0
    assert compute_nme(halved.landmarks * 2 + 0.5, before.landmarks) < 4
    assert get_track_ids(
        tracker.update(np.where((first == 118).all(2, keepdims=True), 20, first).astype(np.uint8))
    ) == [1]


def test_smoothing_reduces_jitter(aligner, make_frame):
    rng, still = np.random.default_rng(0), make_frame(320 + 240j, size=160)
    frames = [
        (still + rng.normal(0, 4, still.shape)).clip(0, 255).astype(np.uint8) for _ in range(25)
    ]
    movements = []
    for tracker in (Tracker(aligner), Tracker(aligner, smooth=False)):
        points = np.array(
            [
                np.r_[face.landmarks, face.irises]
                for image in frames
                for face in tracker.update(image)
            ]
        )
        movements.append(np.abs(np.diff(points[5:], axis=0)).mean((0, 2)))
    assert movements[0].mean() < movements[1].mean() / 3
    assert (movements[0][-2:] < movements[1][-2:] / 2).all()  # the irises


def test_smoother_follows_blink_and_decays_with_time(face):
    upper, lower = (list(side) for side in zip(*IBUG68.lids, strict=True))
    blink = face.landmarks + np.float32(0.1)
    blink[upper] = blink[lower]
    smoother = Smoother(IBUG68, face.landmarks)
    short_interval_lag, long_interval_lag = (
        smoother.compute_lag(blink - face.landmarks, face.size, seconds) for seconds in (1 / 30, 2)
    )
    assert not short_interval_lag[upper].any()
    assert short_interval_lag[0] > 0.5 > 0.01 > long_interval_lag.max()


def test_smoother_gives_free_vertices_the_lag_of_the_nearest_region(face):
    regions = {name: IBUG68.regions[name] for name in ("right_eye", "jaw")}
    markup = replace(IBUG68, regions=regions, triangles=((0, 1, 2),))
    steps = np.zeros_like(face.landmarks)
    steps[list(regions["right_eye"])] = 20
    lag = Smoother(markup, face.landmarks).compute_lag(steps, face.size, 1 / 30)
    right_brow, lower_lip = 19, 57
    assert lag[right_brow] == 0
    assert lag[lower_lip] > 0.5


def test_update_smooths_depth(make_frame):
    rng = np.random.default_rng(0)
    image = make_frame(300 + 200j)
    frames = (image + rng.normal(0, 4, (12, *image.shape))).clip(0, 255).astype(np.uint8)
    movements = []
    for smooth in (True, False):
        tracker = Tracker(Aligner("projected-3d"), smooth=smooth)
        depths = [tracker.update(frame)[0].depth for frame in frames]
        movements.append(np.abs(np.diff(depths[3:], axis=0)).mean())
    assert movements[0] < movements[1] / 2


def test_update_accepts_unordered_timestamps_and_rejects_nan(aligner, make_frame):
    tracker, image = Tracker(aligner), make_frame(300 + 200j)
    assert [get_track_ids(tracker.update(image, time)) for time in (5, 5, 1, None, 9)] == [[0]] * 5
    with pytest.raises(FaceAlignError, match="timestamp"):
        tracker.update(image, float("nan"))


def test_id_survives_one_millisecond_interval(aligner, make_frame):
    tracker, timestamps = Tracker(aligner), np.arange(12) / 30
    timestamps[6] = timestamps[5] + 0.001
    for step, timestamp in enumerate(timestamps):
        assert get_track_ids(tracker.update(make_frame(200 + 8 * step + 240j), timestamp)) == [0]


def test_slow_track_skips_fnm_and_recovers_from_jump(make_frame, crop_sizes):
    tracker, still = Tracker(Aligner(max_faces=1)), make_frame(300 + 200j)
    for _ in range(3):
        (before,) = tracker.update(still)
    crop_sizes.clear()
    tracker.update(still)
    assert crop_sizes == [128]
    (after,) = tracker.update(make_frame(316 + 200j))
    assert after.track_id == 0
    assert compute_nme(after.landmarks - (16, 0), before.landmarks) < 2
    assert tracker.update(make_frame()) == []
