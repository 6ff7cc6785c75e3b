"""Times the working tree against a baseline checkout, on the same core and in the same run.

Both sides run the same kind of code, so the expected ratio is 1 on every processor.
"""

import io
import statistics
import subprocess
import tarfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from benchmarks.performance.workers import Worker

MAX_TIME_RATIO = 1.12  # the geometric mean of no change and a 25% slowdown
ROUND_COUNT = 7
MAX_ATTEMPT_COUNT = 3

type WorkerFactory = Callable[[], AbstractContextManager[Worker]]


class Comparison(NamedTuple):
    seconds: float
    """The working tree's best round."""
    time_ratio: float
    """The median over paired rounds of its time over the baseline's; NaN with no baseline."""


def _run_git(directory: Path, *arguments: str) -> bytes:
    return subprocess.run(
        ["git", *arguments], cwd=directory, stdout=subprocess.PIPE, check=True
    ).stdout


def extract_baseline(record_path: Path, output_directory: Path) -> str:
    """Extract `facealign_sdk` from the last commit that changed `record_path`; return its hash.

    Unlike a stored hash, that reference survives a rebase.
    """
    directory = record_path.parent
    if _run_git(directory, "rev-parse", "--is-shallow-repository").strip() == b"true":
        raise RuntimeError("a shallow clone may lack the baseline: run `git fetch --unshallow`")
    commit = (
        _run_git(directory, "log", "-1", "--format=%h", "--", record_path.name).decode().strip()
    )
    if not commit:
        raise RuntimeError(f"{record_path} is not committed")
    archive = _run_git(directory.parent, "archive", commit, "facealign_sdk")
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        members.extractall(output_directory, filter="data")
    return commit


def _compare_workload(name: str, current: Worker, baseline: Worker) -> Comparison:
    pairs = []
    for index in range(ROUND_COUNT):
        step = (-1) ** index  # alternating the order cancels drift
        pairs.append([worker(name) for worker in (current, baseline)[::step]][::step])
    ratios = [seconds / baseline_seconds for seconds, baseline_seconds in pairs]
    return Comparison(min(seconds for seconds, _ in pairs), statistics.median(ratios))


def compare_workloads(
    names: Iterable[str], start_current: WorkerFactory, start_baseline: WorkerFactory
) -> dict[str, Comparison]:
    """Compare each workload. One over `MAX_TIME_RATIO` is measured again in new processes.

    A real slowdown repeats; noise and an unlucky memory layout do not.
    """
    comparisons = {}
    pending_names = list(names)
    for _ in range(MAX_ATTEMPT_COUNT):
        with start_current() as current, start_baseline() as baseline:
            for name in pending_names:
                comparisons[name] = _compare_workload(name, current, baseline)
        pending_names = [
            name for name in pending_names if comparisons[name].time_ratio > MAX_TIME_RATIO
        ]
        if not pending_names:
            break
    return comparisons
