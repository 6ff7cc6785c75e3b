"""`pytest benchmarks`: the same workloads on pytest-benchmark, to save and compare runs."""

from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import pytest

from benchmarks.performance.inputs import save_inputs
from benchmarks.performance.timing import pin_to_one_core
from benchmarks.performance.workloads import CORE_WORKLOADS, EXTRA_WORKLOADS, build_workload
from facealign_sdk import Aligner
from facealign_sdk.model.loader import list_bundled_models


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory: pytest.TempPathFactory) -> Path:
    pin_to_one_core()
    directory = tmp_path_factory.mktemp("inputs")
    save_inputs(directory)
    return directory


@pytest.mark.parametrize("model", list_bundled_models())
@pytest.mark.parametrize("name", CORE_WORKLOADS + EXTRA_WORKLOADS)
def test_latency(benchmark: Any, input_directory: Path, name: str, model: str) -> None:
    benchmark.group = name
    workload = build_workload(name, partial(Aligner, model), input_directory)
    workload.warm_up(name)
    inputs = cycle(workload.inputs)
    benchmark(lambda: workload.function(next(inputs)))
