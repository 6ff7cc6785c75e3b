"""`python -m training.teaching CHECKPOINT... --data ROOT`: relabel faces with large networks."""

import argparse
from pathlib import Path

import cv2

from training.arguments import exit_on_data_error
from training.checkpoint import Checkpoint
from training.networks import select_device
from training.pseudo_labeling.teacher import SOURCES, relabel_source


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.teaching", description=__doc__)
    parser.add_argument("checkpoints", type=Path, nargs="+", help="networks with heatmaps")
    parser.add_argument("--data", type=Path, required=True, help="labels go to DATA/labels")
    parser.add_argument("--only", choices=SOURCES, nargs="+")
    parser.add_argument("--workers", type=int, default=0, help="processes that warp the crops")
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    sources = [name for name in SOURCES if name != "masked" or (arguments.data / name).exists()]
    with exit_on_data_error():
        teachers = [Checkpoint.load(path) for path in arguments.checkpoints]
        for teacher in teachers:
            teacher.network.to(select_device())
        for source in arguments.only or sources:
            face_count = relabel_source(teachers, arguments.data, source, arguments.workers)
            print(f"taught-{source}: {face_count}")


if __name__ == "__main__":
    main()
