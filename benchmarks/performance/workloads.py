"""The SDK's timed calls. They use only its public API, so they also run on other checkouts."""

import statistics
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.performance.timing import Workload
from facealign_sdk import Aligner, Tracker, align_crop

CORE_WORKLOADS = ("given_box", "frame", "frame_max_faces_1", "tracked_frame", "tracked_frame_mean")
EXTRA_WORKLOADS = (
    "12mp_given_box",
    "12mp",
    "clean_photo",
    "dark_photo",
    "crowd_1",
    "crowd_20",
    "crowd_200",
    "align_crop",
)
# The calls in a round of a workload that has a single image.
_REPEAT_COUNTS = {"12mp_given_box": 20, "12mp": 3, "crowd_1": 20, "crowd_20": 3}


@cache
def load_input(input_directory: Path, name: str) -> NDArray[Any]:
    """Load an array that `inputs.save_inputs` wrote."""
    return np.load(input_directory / f"{name}.npy")


def load_box_inputs(
    input_directory: Path, images_name: str = "frames", boxes_name: str = "frame_boxes"
) -> list[tuple[NDArray[Any], list[float]]]:
    images = load_input(input_directory, images_name)
    return list(zip(images, load_input(input_directory, boxes_name).tolist(), strict=True))


def build_workload(
    name: str, create_aligner: Callable[..., Aligner], input_directory: Path
) -> Workload:
    """Build the workload `name`, of `CORE_WORKLOADS` or `EXTRA_WORKLOADS`.

    `tracked_frame_mean` is the mean of a round, so it includes the periodic search for new faces
    that the median of `tracked_frame` leaves out.
    """
    aligner = create_aligner(max_faces=1 if name == "frame_max_faces_1" else None)
    load = partial(load_input, input_directory)
    repeat_count = _REPEAT_COUNTS.get(name, 1)
    match name:
        case "given_box" | "12mp_given_box":
            names = () if name == "given_box" else ("12mp", "12mp_boxes")
            pairs = load_box_inputs(input_directory, *names) * repeat_count
            return Workload(lambda pair: aligner.detect(pair[0], [pair[1]]), pairs)
        case "frame" | "frame_max_faces_1":
            return Workload(aligner.detect, list(load("frames")))
        case "tracked_frame":
            return Workload(Tracker(aligner).update, list(load("clip")))
        case "tracked_frame_mean":
            return Workload(Tracker(aligner).update, list(load("clip")), statistics.mean)
        case "align_crop":
            faces = [
                (image, aligner.detect(image, [box])[0])
                for image, box in load_box_inputs(input_directory)
            ]
            return Workload(lambda pair: align_crop(*pair), faces)
        case "dark_photo":
            # A face may be too dark to detect, which `Workload.warm_up` must not reject.
            return Workload(lambda image: [aligner.detect(image)], list(load(name)))
        case _:
            return Workload(aligner.detect, list(load(name)) * repeat_count)
