import math

import numpy as np
import pytest

from benchmarks.performance.inputs import render_frames
from benchmarks.performance.profiling import profile_workload
from benchmarks.performance.protocol import compute_ratios
from benchmarks.performance.timing import Workload, measure_best_rounds
from benchmarks.performance.workers import REPOSITORY_ROOT, start_sdk_worker
from facealign_sdk.model.loader import load_model


@pytest.fixture(scope="module")
def frames():
    return render_frames()


@pytest.fixture
def input_directory(frames, tmp_path):
    np.save(tmp_path / "frames.npy", [frame.image for frame in frames[:3]])
    np.save(tmp_path / "frame_boxes.npy", [frame.box for frame in frames[:3]])
    return tmp_path


def test_render_frames_returns_40_different_vga_frames(frames):
    assert len({frame.image.tobytes() for frame in frames}) == 40
    assert {frame.image.shape for frame in frames} == {(480, 640, 3)}


def test_measure_best_rounds_interleaves_sides_and_takes_minimum():
    seconds = iter([3, 9, 1, 8, 2, 7])
    rounds = dict.fromkeys(("first", "second"), lambda: next(seconds))
    assert measure_best_rounds(rounds, 3) == {"first": 1, "second": 7}


def test_warm_up_rejects_workload_without_faces():
    with pytest.raises(RuntimeError, match="0 of 2"):
        Workload(lambda _: [], [1, 2]).warm_up("frame")


def test_compute_ratios_pairs_each_workload_with_its_peer():
    times = {
        "fast.frame_max_faces_1": 1,
        "mediapipe.frame": 5,
        "baseline.default.frame_max_faces_1": 3,
    }
    assert dict(compute_ratios(times, ["fast"])) == {
        "speedup.fast.frame_max_faces_1.baseline": 3,
        "speedup.fast.frame_max_faces_1.mediapipe": 5,
    }


def test_profile_workload_reports_only_stages_that_run(input_directory):
    stages = profile_workload(load_model("default"), "given_box", input_directory, 1)
    assert stages.keys() == {"fnm", "lam", "warp", "other", "total"}


def test_sdk_worker_returns_nan_only_for_unknown_model(input_directory):
    with start_sdk_worker(REPOSITORY_ROOT, input_directory) as worker:
        assert math.isfinite(worker("default.given_box"))
        assert math.isnan(worker("absent.given_box"))


def test_sdk_worker_rejects_checkout_without_sdk(input_directory):
    with (
        start_sdk_worker(input_directory, input_directory) as worker,
        pytest.raises(RuntimeError, match="has no facealign_sdk"),
    ):
        worker("default.given_box")
