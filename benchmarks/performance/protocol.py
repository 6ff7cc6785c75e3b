"""Times every side by the protocol of docs/benchmarks.md, and derives the reported ratios."""

import math
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.performance import cold_start
from benchmarks.performance.peers import PEERS
from benchmarks.performance.profiling import profile_workload
from benchmarks.performance.timing import Round, measure_best_rounds
from benchmarks.performance.workers import start_mediapipe_worker, start_sdk_worker
from benchmarks.performance.workloads import (
    CORE_WORKLOADS,
    EXTRA_WORKLOADS,
    build_workload,
    load_input,
)
from facealign_sdk import Aligner
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import PRECISIONS

DLIB_RUN_COUNT = 5  # dlib's time varies between runs
COLD_START_ROUND_COUNT = 2
_DLIB_SIDES = ("dlib.given_box", "dlib.repeated_face")
# The peer's workload that each of ours is compared with, where its name differs.
_PEER_WORKLOADS = {"frame_max_faces_1": "frame"}


@dataclass(frozen=True)
class ProtocolOptions:
    model: str
    """Timed on every workload, and profiled."""
    other_models: Sequence[str]
    """Timed on `CORE_WORKLOADS`."""
    workloads: Sequence[str]
    """If not empty, only these workloads are timed."""
    round_count: int
    peer_paths: Mapping[str, Path]
    mediapipe_python: Path | None
    baseline_checkout: Path | None

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys((self.model, *self.other_models)))

    def includes(self, workload_name: str) -> bool:
        return not self.workloads or workload_name in self.workloads


def _build_rounds(
    options: ProtocolOptions, input_directory: Path, stack: ExitStack
) -> dict[str, Round]:
    """Return a round for each `SIDE.WORKLOAD`."""
    workloads = {
        f"{model}.{name}": build_workload(name, partial(Aligner, model), input_directory)
        for model in options.models
        for name in CORE_WORKLOADS + EXTRA_WORKLOADS * (model == options.model)
        if options.includes(name)
    }
    for name, workload in workloads.items():
        workload.warm_up(name)
    rounds: dict[str, Round] = {}
    if options.baseline_checkout:
        worker = stack.enter_context(start_sdk_worker(options.baseline_checkout, input_directory))
        for name in workloads:
            if not math.isnan(worker(name)):
                rounds[f"baseline.{name}"] = partial(worker, name)
    if not options.workloads:
        for precision in PRECISIONS:
            create_aligner = partial(Aligner, options.model, precision)
            workloads[f"{precision}.given_box"] = build_workload(
                "given_box", create_aligner, input_directory
            )
    peer_workloads = {
        _PEER_WORKLOADS.get(name, name) for name in CORE_WORKLOADS if options.includes(name)
    }
    if "given_box" in peer_workloads:
        peer_workloads.add("repeated_face")
    for peer, path in options.peer_paths.items():
        for name, workload in PEERS[peer](path, input_directory).items():
            if name in peer_workloads:
                workloads[f"{peer}.{name}"] = workload
    if options.mediapipe_python:
        worker = stack.enter_context(
            start_mediapipe_worker(options.mediapipe_python, input_directory)
        )
        for name in sorted(peer_workloads - {"given_box", "repeated_face"}):
            rounds[f"mediapipe.{name}"] = partial(worker, name)
    return {name: workload.measure_round for name, workload in workloads.items()} | rounds


def _measure_dlib_speedups(
    rounds: Mapping[str, Round], options: ProtocolOptions
) -> dict[str, float]:
    """Return the median, over `DLIB_RUN_COUNT` runs, of dlib's time over each model's."""
    names = [*_DLIB_SIDES, *(f"{model}.given_box" for model in options.models)]
    runs = [
        measure_best_rounds({name: rounds[name] for name in names}, options.round_count)
        for _ in range(DLIB_RUN_COUNT)
    ]
    return {
        f"speedup.{model}.given_box.{label}": statistics.median(
            seconds[side] / seconds[f"{model}.given_box"] for seconds in runs
        )
        for model in options.models
        for label, side in zip(("dlib", "dlib_repeated_face"), _DLIB_SIDES, strict=True)
    }


def compute_ratios(
    times: Mapping[str, float], models: Sequence[str]
) -> Iterator[tuple[str, float]]:
    """Yield each `speedup.*` (their time over ours) and `cost.*` whose two sides are in `times`."""
    for model in models:
        pairs = {
            f"cost.{model}.dark_over_clean": (f"{model}.dark_photo", f"{model}.clean_photo"),
            f"cost.{model}.crowd_face_over_given_box": (
                f"{model}.crowd_200_per_face",
                f"{model}.given_box",
            ),
            f"cost.{model}.12mp_over_mediapipe_frame": (f"{model}.12mp", "mediapipe.frame"),
        }
        for workload in (*CORE_WORKLOADS, *EXTRA_WORKLOADS, "cold_start"):
            name = f"{model}.{workload}"
            # A model that the baseline lacks is compared with its `default`.
            baseline = (
                f"baseline.{name}"
                if f"baseline.{name}" in times
                else f"baseline.default.{workload}"
            )
            pairs[f"speedup.{name}.baseline"] = baseline, name
            for peer in (*PEERS, "mediapipe"):
                pairs[f"speedup.{name}.{peer}"] = (
                    f"{peer}.{_PEER_WORKLOADS.get(workload, workload)}",
                    name,
                )
        for label, (numerator, denominator) in pairs.items():
            if numerator in times and denominator in times:
                yield label, times[numerator] / times[denominator]


def measure_latency(options: ProtocolOptions, input_directory: Path) -> dict[str, float]:
    """Return milliseconds by `SIDE.WORKLOAD` and `stage.WORKLOAD.STAGE`, then derived values."""
    model = options.model
    derived = {}
    with ExitStack() as stack:
        rounds = _build_rounds(options, input_directory, stack)
        seconds = measure_best_rounds(rounds, options.round_count)
        dlib_speedups = (
            _measure_dlib_speedups(rounds, options) if "dlib.given_box" in rounds else {}
        )
    if f"{model}.crowd_200" in seconds:
        (image,) = load_input(input_directory, "crowd_200")
        face_count = len(Aligner(model).detect(image))
        seconds[f"{model}.crowd_200_per_face"] = seconds[f"{model}.crowd_200"] / face_count
    for workload in filter(options.includes, ("given_box", "frame")):
        stages = profile_workload(load_model(model), workload, input_directory, options.round_count)
        seconds |= {f"stage.{workload}.{stage}": value for stage, value in stages.items()}
        if workload == "given_box":
            derived["percent_outside_networks_and_warps"] = 100 * stages["other"] / stages["total"]
    if not options.workloads:
        starts: dict[str, Round] = {
            f"{model}.cold_start": partial(cold_start.measure_sdk_start, model, input_directory)
        }
        if python := options.mediapipe_python:
            starts["mediapipe.cold_start"] = partial(
                cold_start.measure_mediapipe_start, python, input_directory
            )
        seconds |= measure_best_rounds(starts, COLD_START_ROUND_COUNT)
        if sys.platform == "linux":
            derived["resident_mb"] = cold_start.measure_peak_memory(model, input_directory)
    milliseconds = {name: 1000 * value for name, value in seconds.items()}
    return milliseconds | dict(compute_ratios(seconds, options.models)) | dlib_speedups | derived
