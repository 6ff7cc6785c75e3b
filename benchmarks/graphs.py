"""`python -m benchmarks.graphs`: compare the time and points of `facealign.onnx` and the SDK."""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.performance.inputs import save_inputs
from benchmarks.performance.timing import measure_best_rounds, pin_to_one_core
from export.mobile.graphs import GraphBuilder
from facealign_sdk import Aligner, Face
from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import PRECISIONS, SessionFactory

_INPUT_NAMES = "frames", "dark_photo"


def _measure_round(detect: Callable[[ImageArray], object], images: Sequence[ImageArray]) -> float:
    """Return the median processor seconds of a call."""
    durations = []
    for image in images:
        start = time.process_time()
        detect(image)
        durations.append(time.process_time() - start)
    return float(np.median(durations))


def _compute_distance(shapes: FloatArray, face: Face) -> float:
    """Return the mean distance to the nearest of (F, N, 2) shapes, in percent of the eyes'."""
    eye_distance = math.dist(*face.landmarks[list(face.markup.outer_eye_corners)])
    return 100 * float(np.linalg.norm(shapes - face.landmarks, axis=2).mean(1).min()) / eye_distance


def _compare_with_sdk(name: str, precision: str, inputs: dict[str, list[ImageArray]]) -> None:
    model = load_model(name, SessionFactory(precision))
    graph = GraphBuilder(model).build_detection_graph()
    session, aligner = SessionFactory().create_session(graph.SerializeToString()), Aligner(model)

    def run_graph(image: ImageArray) -> FloatArray:
        return session.run(["landmarks"], {"image": image})[0]

    for input_name, images in inputs.items():
        results = [(run_graph(image), aligner.detect(image)) for image in images]
        matches = [(shapes, faces) for shapes, faces in results if len(shapes) == len(faces)]
        errors = [_compute_distance(shapes, face) for shapes, faces in matches for face in faces]
        sides: dict[str, Callable[[ImageArray], object]]
        sides = {"graph": run_graph, "sdk": aligner.detect}
        rounds = {side: partial(_measure_round, detect, images) for side, detect in sides.items()}
        graph_ms, sdk_ms = (1000 * value for value in measure_best_rounds(rounds, 5).values())
        print(
            f"{precision} {input_name:11} graph {graph_ms:5.1f} ms, SDK {sdk_ms:5.1f} ms,"
            f" ratio {graph_ms / sdk_ms:.2f}; equal face counts in {len(matches)} of {len(images)};"
            f" mean distance {np.mean(errors):.2f}% of the eye distance"
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.graphs", description=__doc__)
    parser.add_argument("--model", default="default", help="a bundled model or an exported one")
    parser.add_argument("--data", type=Path, help="use 40 faces of 300-W, not the sample portrait")
    options = parser.parse_args()
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as directory:
        save_inputs(Path(directory), options.data)
        inputs = {name: list(np.load(Path(directory, f"{name}.npy"))) for name in _INPUT_NAMES}
    for precision in PRECISIONS:
        _compare_with_sdk(options.model, precision, inputs)


if __name__ == "__main__":
    main()
