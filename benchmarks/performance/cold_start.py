"""The time from the start of a process to its first result, and its peak memory."""

import subprocess
import sys
import time
from pathlib import Path

_LOAD_IMAGE = "import sys, numpy; image = numpy.load(sys.argv[1], 'r')[0].copy();"
_SDK_PROGRAM = "import facealign_sdk; assert facealign_sdk.Aligner(sys.argv[2]).detect(image);"
_MEDIAPIPE_PROGRAM = (
    "from mediapipe.python.solutions.face_mesh import FaceMesh;"
    "assert FaceMesh(True, 1).process(image).multi_face_landmarks"
)
_PRINT_PEAK_MEMORY = (
    "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
)


def _run_program(python: str | Path, program: str, input_directory: Path, model: str = "") -> bytes:
    command = [python, "-c", _LOAD_IMAGE + program, input_directory / "clip.npy", model]
    return subprocess.run(command, capture_output=True, check=True).stdout


def measure_sdk_start(model: str, input_directory: Path) -> float:
    start = time.perf_counter()
    _run_program(sys.executable, _SDK_PROGRAM, input_directory, model)
    return time.perf_counter() - start


def measure_mediapipe_start(python: Path, input_directory: Path) -> float:
    start = time.perf_counter()
    _run_program(python, _MEDIAPIPE_PROGRAM, input_directory)
    return time.perf_counter() - start


def measure_peak_memory(model: str, input_directory: Path) -> float:
    """Return the peak resident megabytes of a new process. Linux only."""
    program = _SDK_PROGRAM + _PRINT_PEAK_MEMORY
    return float(_run_program(sys.executable, program, input_directory, model)) / 1024
