"""`python -m benchmarks.irises --data ROOT --mediapipe PYTHON`: compare irises with MediaPipe's."""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks import metrics
from benchmarks.datasets import read_300w_test_set
from benchmarks.models import open_model
from benchmarks.suites.landmarks import align_official_box
from facealign_sdk import Aligner, FaceAlignError
from training.datasets.labels import DataError, FaceAnnotation
from training.pseudo_labeling.irises import label_irises


def compute_median_distance(aligner: Aligner, annotations: list[FaceAnnotation]) -> float:
    """Return the median distance from the annotations' irises, in percent of the eye distance."""
    distances = []
    for annotation in annotations:
        irises = align_official_box(aligner, annotation).irises
        if irises is None or annotation.irises is None:
            raise FaceAlignError("the model has no irises")
        eye_distance = metrics.compute_inter_ocular_distance(annotation.points)
        distances.append(metrics.compute_distances(irises, annotation.irises) / eye_distance)
    return 100 * float(np.median(distances))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.irises", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--mediapipe", type=Path, required=True, help="a Python with MediaPipe")
    parser.add_argument("--models", nargs="+", default=["default"])
    options = parser.parse_args()
    try:
        annotations = list(label_irises(options.mediapipe, read_300w_test_set(options.data)))
        for name in options.models:
            with open_model(name) as model:
                distance = compute_median_distance(Aligner(model), annotations)
            print(f"{name}: {distance:.2f}% on {len(annotations)} faces", flush=True)
    except (DataError, FaceAlignError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
