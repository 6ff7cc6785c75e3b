import subprocess
from contextlib import nullcontext

import numpy as np
import pytest

from benchmarks.performance.regression import MAX_TIME_RATIO, compare_workloads, extract_baseline


def make_worker_factory(process_times, rng):
    """Simulate processes with the given seconds a call, 4% noise and occasional stalls."""
    remaining_times = iter(process_times)

    def start_worker():
        seconds = next(remaining_times)
        return nullcontext(lambda _: seconds * rng.normal(1, 0.04) * (1 + (rng.random() < 0.05)))

    return start_worker


@pytest.mark.parametrize(
    ("process_times", "expected"),
    [([1, 1, 1], False), ([1.25, 1.25, 1.25], True), ([1.3, 1, 1], False)],
    ids=["unchanged", "slowdown", "one_slow_process"],
)
def test_compare_workloads_separates_slowdown_from_noise(process_times, expected):
    rng = np.random.default_rng(0)
    start_current = make_worker_factory(process_times, rng)
    start_baseline = make_worker_factory([1, 1, 1], rng)
    comparisons = compare_workloads("abcdefghij", start_current, start_baseline)
    assert {result.time_ratio > MAX_TIME_RATIO for result in comparisons.values()} == {expected}


def run_git(directory, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    """Three commits that change the SDK. The first two also change the record."""
    directory = tmp_path / "repository"
    for package in ("benchmarks", "facealign_sdk"):
        (directory / package).mkdir(parents=True)
    run_git(directory, "init")
    for version, record in (("1", "a"), ("2", "b"), ("3", "b")):
        (directory / "facealign_sdk/version").write_text(version)
        (directory / "benchmarks/record.json").write_text(record)
        run_git(directory, "add", ".")
        run_git(directory, "commit", "-m", version)
    return directory


def test_extract_baseline_takes_last_commit_of_record(repository, tmp_path):
    extract_baseline(repository / "benchmarks/record.json", tmp_path)
    assert (tmp_path / "facealign_sdk/version").read_text() == "2"


def test_extract_baseline_rejects_shallow_clone(repository, tmp_path):
    run_git(tmp_path, "clone", "--depth=1", repository.as_uri(), "clone")
    with pytest.raises(RuntimeError, match="unshallow"):
        extract_baseline(tmp_path / "clone/benchmarks/record.json", tmp_path)
