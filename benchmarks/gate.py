"""`python -m benchmarks.gate accuracy|latency`: fail if the SDK is worse than its baseline."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from benchmarks.performance.inputs import save_inputs
from benchmarks.performance.regression import (
    MAX_TIME_RATIO,
    Comparison,
    compare_workloads,
    extract_baseline,
)
from benchmarks.performance.timing import pin_to_one_core
from benchmarks.performance.workers import REPOSITORY_ROOT, start_sdk_worker
from benchmarks.suites import SUITES
from benchmarks.suites.results import Direction, Metric, flatten_metrics
from facealign_sdk.model.loader import list_bundled_models, load_model

ACCURACY_BASELINE_PATH = Path(__file__).with_name("recorded.json")
LATENCY_BASELINE_PATH = Path(__file__).with_name("recorded-latency.json")
"""The commit that last changed this file is the latency baseline. Its values are informational."""
PAPER_FPS = 340
PAPER_FPS_WORKLOADS = ("default.given_box", "paper.given_box")

_MODEL_SUITES = {
    "default": (
        *("300w", "own_boxes", "box_styles", "eyelids", "pose", "profiles"),
        *("fddb", "hard_cases", "low_key", "image_sizes", "positions"),
        *("painted_masks", "overlap", "rotation", "pose_filter"),
        *("video", "track_ids", "cuts_clip", "crowd_clip"),
    ),
    "fast": ("300w", "fddb"),
    "accurate": ("300w",),
    "paper": ("300w", "fddb"),
    "mesh": ("fddb",),
    "projected-3d": ("aflw2000_3d", "depth"),
}
# Every bundled model is also gated on `given_box`.
_FRAME_WORKLOADS = ("frame", "frame_max_faces_1", "tracked_frame_mean")
_MODEL_WORKLOADS = {
    "default": (
        *_FRAME_WORKLOADS,
        "12mp_given_box",
        "12mp",
        "dark_photo",
        "crowd_20",
        "crowd_200",
        "align_crop",
    ),
    "fast": _FRAME_WORKLOADS,
}


def measure_accuracy(data_root: Path) -> dict[str, Metric]:
    """Return every metric that has a direction, by `MODEL.SUITE.NAME`."""
    results = {
        name: {
            suite: SUITES[suite](load_model(name), data_root)
            for suite in _MODEL_SUITES.get(name, ())
        }
        for name in list_bundled_models()
    }
    return {
        name: metric
        for name, metric in flatten_metrics(results)
        if metric.direction != Direction.INFORMATIONAL
    }


def find_accuracy_regressions(
    metrics: Mapping[str, Metric], baseline: Mapping[str, float]
) -> Iterator[str]:
    for name, baseline_value in baseline.items():
        if (metric := metrics.get(name)) is None:
            yield f"{name} was not measured"
            continue
        limit = metric.compute_limit(baseline_value)
        if not metric.direction * (metric.value - limit) >= -1e-9:  # NaN also fails
            yield f"{name} is {metric.value:.3f}, past its limit of {limit:.3f}"


def measure_latency() -> dict[str, Comparison]:
    pin_to_one_core()
    names = [
        f"{model}.{workload}"
        for model in list_bundled_models()
        for workload in ("given_box", *_MODEL_WORKLOADS.get(model, ()))
    ]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        print(f"baseline: commit {extract_baseline(LATENCY_BASELINE_PATH, directory)}")
        save_inputs(directory)
        return compare_workloads(
            names,
            partial(start_sdk_worker, REPOSITORY_ROOT, directory),
            partial(start_sdk_worker, directory, directory),
        )


def find_latency_regressions(comparisons: Mapping[str, Comparison]) -> Iterator[str]:
    for name, (seconds, time_ratio) in comparisons.items():
        if time_ratio > MAX_TIME_RATIO:
            yield f"{name} takes {time_ratio:.2f} times the baseline's time, over {MAX_TIME_RATIO}"
        if name in PAPER_FPS_WORKLOADS and not seconds <= 1 / PAPER_FPS:
            yield f"{name} runs at {1 / seconds:.0f} frames a second, under {PAPER_FPS}"


def _write_baseline(path: Path, key: str, values: Mapping[str, float]) -> None:
    rounded_values = {name: round(value, 3) for name, value in values.items()}
    path.write_text(json.dumps({key: rounded_values}, indent=2) + "\n")


def _run_accuracy_gate(data_root: Path, *, record: bool) -> list[str]:
    metrics = measure_accuracy(data_root)
    baseline = json.loads(ACCURACY_BASELINE_PATH.read_bytes())["accuracy"]
    for name, metric in metrics.items():
        print(f"{name:60}{metric.value:10.3f}{baseline.get(name, float('nan')):10.3f} recorded")
    if record:
        values = {name: metric.value for name, metric in metrics.items()}
        _write_baseline(ACCURACY_BASELINE_PATH, "accuracy", values)
        return []
    return list(find_accuracy_regressions(metrics, baseline))


def _run_latency_gate(*, record: bool) -> list[str]:
    comparisons = measure_latency()
    for name, (seconds, time_ratio) in comparisons.items():
        print(f"{name:36}{1000 * seconds:10.3f} ms{time_ratio:8.2f} times the baseline")
    if record:
        values = {name: 1000 * comparison.seconds for name, comparison in comparisons.items()}
        _write_baseline(LATENCY_BASELINE_PATH, "milliseconds", values)
        print(f"commit {LATENCY_BASELINE_PATH.name} to make that commit the baseline")
        return []
    return list(find_latency_regressions(comparisons))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gate", description=__doc__)
    parser.add_argument("gate", choices=("accuracy", "latency"))
    parser.add_argument("--data", type=Path, help="the data root, for accuracy")
    parser.add_argument("--record", action="store_true", help="store this run as the baseline")
    options = parser.parse_args()
    if options.gate == "latency":
        regressions = _run_latency_gate(record=options.record)
    elif options.data:
        regressions = _run_accuracy_gate(options.data, record=options.record)
    else:
        parser.error("the accuracy gate needs --data")
    if regressions:
        sys.exit("\n".join((f"the {options.gate} gate failed:", *regressions)))


if __name__ == "__main__":
    main()
