"""The timing protocol: one pinned core, interleaved rounds, and each side's best round.

MediaPipe's worker imports this module on Python 3.11, so it uses no newer syntax.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import cv2

Round = Callable[[], float]
"""Runs one round, and returns its seconds a call."""


class Workload(NamedTuple):
    function: Callable[[Any], Any]
    inputs: Sequence[Any]
    """A round calls `function` once with each."""
    statistic: Callable[[list[float]], float] = statistics.median

    def measure_round(self) -> float:
        durations = []
        for argument in self.inputs:
            start = time.perf_counter()
            self.function(argument)
            durations.append(time.perf_counter() - start)
        return self.statistic(durations)

    def warm_up(self, name: str) -> None:
        """Run one round untimed.

        Raises:
            RuntimeError: Under 90% of the calls return a face, so their time is meaningless.
        """
        results = (self.function(argument) for argument in self.inputs)
        face_count = sum(result is not None and bool(len(result)) for result in results)
        if face_count < 0.9 * len(self.inputs):
            raise RuntimeError(
                f"{name} returned a face for {face_count} of {len(self.inputs)} inputs"
            )


def pin_to_one_core() -> None:
    """Pin this process, and so its child processes."""
    cv2.setNumThreads(0)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure_best_rounds(rounds: Mapping[str, Round], round_count: int) -> dict[str, float]:
    """Interleave `rounds`, and return the minimum seconds a call of each."""
    results = [{name: measure() for name, measure in rounds.items()} for _ in range(round_count)]
    return {name: min(seconds[name] for seconds in results) for name in rounds}


def serve_rounds(get_workload: Callable[[str], Workload | None]) -> None:
    """For each workload name on stdin, print one round's seconds a call, or `nan` if unknown."""
    pin_to_one_core()
    workloads: dict[str, Workload | None] = {}
    for name in map(str.strip, sys.stdin):
        if name not in workloads:
            workloads[name] = get_workload(name)
            if new_workload := workloads[name]:
                new_workload.warm_up(name)
        workload = workloads[name]
        print(workload.measure_round() if workload else "nan", flush=True)
