"""The test faces that the suites and the speed protocol share."""

from pathlib import Path

from benchmarks.scenes import Scene
from facealign_sdk.io.images import load_image
from training.datasets import readers
from training.datasets.labels import FaceAnnotation


def read_300w_test_set(data_root: Path) -> list[FaceAnnotation]:
    return [*readers.read_300w(data_root, "common"), *readers.read_300w(data_root, "challenging")]


def load_scene(annotation: FaceAnnotation) -> Scene:
    return Scene(load_image(annotation.path), annotation.points)


def load_300w_scenes(data_root: Path, step: int) -> list[Scene]:
    """Load every `step`th of the 689 faces of 300-W's test set."""
    return [load_scene(annotation) for annotation in read_300w_test_set(data_root)[::step]]


def load_portraits(data_root: Path, count: int) -> list[Scene]:
    """Load `count` faces, evenly spaced over 300-W's common subset."""
    annotations = list(readers.read_300w(data_root, "common"))
    step = max(len(annotations) // count, 1)
    return [load_scene(annotation) for annotation in annotations[::step][:count]]
