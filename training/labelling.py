"""`python -m training.labelling MODEL --data ROOT`: label the sets that have no landmarks."""

import argparse
from pathlib import Path

import cv2
from tqdm import tqdm

from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.terms import merge_terms
from training.arguments import exit_on_data_error
from training.datasets import model_labels
from training.datasets.sources import get_source_terms
from training.datasets.terms import MEDIAPIPE
from training.pseudo_labeling import initial_labels, irises, negatives

_MODEL_LABELERS = {
    "fairface": initial_labels.label_fairface,
    "masked": initial_labels.label_masked,
    "closed-eyes": initial_labels.label_closed_eyes,
    "wider-faces": initial_labels.label_wider_faces,
    "not-faces": negatives.mine_negatives,
}
_IRIS_LABELERS = {
    "iris-300w": irises.label_300w_irises,
    "iris-fairface": irises.label_fairface_irises,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.labelling", description=__doc__)
    parser.add_argument("model", help="an exported model directory, with a confidence head")
    parser.add_argument("--data", type=Path, required=True, help="labels go to DATA/model-labels")
    parser.add_argument("--only", choices=[*_MODEL_LABELERS, *_IRIS_LABELERS], nargs="+")
    parser.add_argument(
        "--mediapipe", type=Path, metavar="PYTHON", help="a Python with MediaPipe, to label irises"
    )
    arguments = parser.parse_args()
    data_root = arguments.data
    sources = arguments.only or [
        *(name for name in _MODEL_LABELERS if name != "masked" or (data_root / name).exists()),
        *(_IRIS_LABELERS if arguments.mediapipe else ()),
    ]
    if _IRIS_LABELERS.keys() & sources and not arguments.mediapipe:
        parser.error("the iris sources need --mediapipe")
    cv2.setNumThreads(0)
    with exit_on_data_error():
        pipeline = Pipeline(load_model(arguments.model))
        for source in sources:
            if source in _IRIS_LABELERS:
                labels = _IRIS_LABELERS[source](arguments.mediapipe, data_root)
                placing_terms = get_source_terms(source.removeprefix("iris-"), data_root)
                terms = merge_terms(placing_terms, [MEDIAPIPE])
            else:
                labels = _MODEL_LABELERS[source](pipeline, data_root)
                terms = pipeline.model.terms
            faces = list(tqdm(labels, source, disable=None))
            model_labels.write_annotations(data_root, source, faces, terms)
            print(f"{source}: {len(faces)}")


if __name__ == "__main__":
    main()
