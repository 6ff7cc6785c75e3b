"""Subprocesses that time a side which cannot be imported here: MediaPipe, or another checkout."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]

type Worker = Callable[[str], float]
"""Runs one round of the named workload. Returns its seconds a call, or NaN if it is unknown."""


@contextmanager
def _start_worker(python: str | Path, module: str, *arguments: Path) -> Iterator[Worker]:
    command = [python, "-m", f"benchmarks.performance.{module}", *arguments]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            bufsize=1,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=REPOSITORY_ROOT,
            text=True,
        ) as process,
    ):

        def measure_round(name: str) -> float:
            assert process.stdout
            print(name, file=process.stdin)
            if response := process.stdout.readline():
                return float(response)
            log.seek(0)
            raise RuntimeError(f"{module} exited during {name}:\n{log.read()}")

        yield measure_round


def start_sdk_worker(checkout: Path, input_directory: Path) -> AbstractContextManager[Worker]:
    return _start_worker(sys.executable, "sdk_worker", input_directory, checkout.resolve())


def start_mediapipe_worker(python: Path, input_directory: Path) -> AbstractContextManager[Worker]:
    return _start_worker(python.absolute(), "mediapipe_worker", input_directory)
