"""Splits the time of real calls between the networks, the warps and everything else."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.performance.workloads import build_workload
from facealign_sdk import Aligner
from facealign_sdk.geometry import warp_crop
from facealign_sdk.model.loader import Model, Network


class StageTimer:
    """Accumulates the seconds spent in wrapped functions, by stage name."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def wrap(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_timed(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = function(*args, **kwargs)
            self.seconds[stage] += time.perf_counter() - start
            return result

        return call_timed


class _TimedSession:
    """A proxy that times a session's `run` methods."""

    def __init__(self, session: Any, timer: StageTimer, stage: str) -> None:
        self._session = session
        for name in dir(session):
            if name.startswith("run"):
                setattr(self, name, timer.wrap(stage, getattr(session, name)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


def _instrument_model(model: Model, timer: StageTimer) -> Model:
    networks = {
        field.name: value
        for field in fields(model)
        if isinstance(value := getattr(model, field.name), Network)
    }
    # Fields that share a network still do afterward. It is named after the last of them.
    timed_networks: dict[int, Any] = {
        id(network): replace(network, session=_TimedSession(network.session, timer, name))
        for name, network in networks.items()
    }
    return replace(model, **{name: timed_networks[id(value)] for name, value in networks.items()})


def profile_workload(
    model: Model, workload_name: str, input_directory: Path, round_count: int
) -> dict[str, float]:
    """Return the median seconds a call of each stage, in the round with the lowest `total`.

    The stages are the model's networks, "warp" (`warp_crop`), "other" and "total".
    """
    timer = StageTimer()
    with ExitStack() as stack:
        timed_warp = timer.wrap("warp", warp_crop)
        for name, module in list(sys.modules.items()):
            if name.startswith("facealign_sdk") and vars(module).get("warp_crop") is warp_crop:
                stack.enter_context(mock.patch.object(module, "warp_crop", timed_warp))
        create_aligner = partial(Aligner, _instrument_model(model, timer))
        workload = build_workload(workload_name, create_aligner, input_directory)
        call = timer.wrap("total", workload.function)
        rounds = []
        for _ in range(round_count):
            samples = []
            for argument in workload.inputs:
                timer.seconds.clear()
                call(argument)
                total = timer.seconds.pop("total")
                other = total - sum(timer.seconds.values())
                samples.append({**timer.seconds, "other": other, "total": total})
            stages = {stage: None for sample in samples for stage in sample}
            rounds.append(
                {
                    stage: statistics.median(sample.get(stage, 0) for sample in samples)
                    for stage in stages
                }
            )
    if missing_stages := {"warp", "lam"} - rounds[0].keys():
        raise RuntimeError(f"{workload_name} made no timed call of {sorted(missing_stages)}")
    return min(rounds, key=lambda seconds: seconds["total"])
