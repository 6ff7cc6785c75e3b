import os
import signal
import time
from pathlib import Path

import pytest

from facealign_sdk.cli import workers


def run_named_action(source):
    match source.name:
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(600)
        case "raise":
            raise ValueError("unexpected")
    return [{"source": str(source), "pid": os.getpid()}]


def run_jobs(names, worker_count, timeout=None):
    inputs = [Path(name) for name in names]
    records = list(workers.run_jobs(run_named_action, inputs, worker_count, timeout))
    assert [record["source"] for record in records] == names
    return records


@pytest.mark.parametrize("worker_count", [1, 3])
def test_run_jobs_loses_only_failing_inputs(worker_count):
    names = ["crash", "a", "crash", "crash", "b", "raise", *map(str, range(300)), "crash"]
    errors = [record["error"] for record in run_jobs(names, worker_count) if "error" in record]
    assert len(errors) == 5
    assert errors[0] == "cannot process crash: its worker process died (Killed)"
    assert errors[3] == "cannot process raise: ValueError('unexpected')"


def test_run_jobs_stops_hung_input():
    records = run_jobs(["a", "hang", "b"], 1, timeout=3)
    assert ["error" in record for record in records] == [False, True, False]


def test_run_jobs_uses_more_than_61_workers():
    records = run_jobs([str(index) for index in range(62)], 62)
    assert len({record["pid"] for record in records}) == 62
