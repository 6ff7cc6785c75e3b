"""Runs MediaPipe Face Mesh in another Python."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from facealign_sdk.geometry import FloatArray, ImageArray
from training.datasets.labels import DataError

_WORKER = Path(__file__).with_name("mediapipe_worker.py")

type MeshPredictor = Callable[[ImageArray], FloatArray | None]
"""Maps an RGB image to the (478, 3) x, y and depth of one face in pixels, or to None."""


@contextmanager
def open_mediapipe(python: Path) -> Iterator[MeshPredictor]:
    """Start a worker under `python`, which must have MediaPipe 0.10.21."""
    worker = subprocess.Popen((python, _WORKER), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def predict_mesh(image: ImageArray) -> FloatArray | None:
        assert worker.stdin is not None
        assert worker.stdout is not None
        height, width = image.shape[:2]
        try:
            worker.stdin.write(f"{height} {width}\n".encode() + image.tobytes())
            worker.stdin.flush()
            fractions = json.loads(worker.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError) as error:
            raise DataError(f"{python} cannot run MediaPipe 0.10.21's Face Mesh") from error
        if not fractions:
            return None
        return (np.multiply(fractions, (width, height, width)) - (0.5, 0.5, 0)).astype(np.float32)

    try:
        yield predict_mesh
    finally:
        with suppress(BrokenPipeError):
            worker.communicate()
