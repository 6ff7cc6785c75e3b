"""`python -m training.mesh_labelling --data ROOT`: make the sources of the recipe `mesh`."""

import argparse
from pathlib import Path

from tqdm import tqdm

from training.arguments import exit_on_data_error
from training.checkpoint import Checkpoint
from training.datasets import mesh_labels
from training.datasets.labels import DataError
from training.datasets.terms import MEDIAPIPE
from training.networks.detector import DetectorNet
from training.pseudo_labeling.mediapipe_client import open_mediapipe
from training.pseudo_labeling.mesh_negatives import mine_negatives
from training.pseudo_labeling.meshes import label_fairface


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.mesh_labelling", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="labels go to DATA/model-labels")
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument(
        "--mediapipe", type=Path, metavar="PYTHON", help="a Python with MediaPipe: label FairFace"
    )
    group.add_argument(
        "--detector", type=Path, metavar="CHECKPOINT", help="mine negatives in COCO's photos"
    )
    arguments = parser.parse_args()
    name = mesh_labels.FACES if arguments.mediapipe else mesh_labels.NEGATIVES
    with exit_on_data_error():
        if arguments.mediapipe:
            with open_mediapipe(arguments.mediapipe) as predict_mesh:
                rows = list(tqdm(label_fairface(predict_mesh, arguments.data), name, disable=None))
            mesh_labels.write_labels(arguments.data, name, rows, (MEDIAPIPE,))
        else:
            miner = Checkpoint.load(arguments.detector)
            if not isinstance(miner.network, DetectorNet):
                raise DataError(f"--detector must be a detector, got {arguments.detector}")
            rows = list(tqdm(mine_negatives(miner.network, arguments.data), name, disable=None))
            mesh_labels.write_labels(arguments.data, name, rows, miner.terms)
    print(f"{name}: {len(rows)}")


if __name__ == "__main__":
    main()
