"""Checks an ONNX graph against the torch network that it was exported from."""

from collections import defaultdict

import cv2
import numpy as np
import torch
from skimage import data

from facealign_sdk.geometry import FloatArray, ImageArray, Similarity, warp_crop
from facealign_sdk.model.session import SessionFactory
from training.checkpoint import Checkpoint

_FACE_CENTER = 224 + 130j  # in scikit-image's portrait of an astronaut
_FACE_SIZE = 92
# The largest mean absolute difference: `_LENGTHS` in face sizes, `cells` in the detector's own
# units, and the rest in probabilities.
_TOLERANCES = {
    "fp32": {"points": 1e-4, "score": 1e-3, "confidence": 1e-3, "visible": 0.005, "cells": 5e-3},
    "int8": {"points": 0.006, "score": 0.05, "confidence": 0.03, "visible": 0.05, "cells": 0.1},
}
_LENGTHS = {"points", "depth"}  # both have the tolerance of `points`


class ParityError(Exception):
    """An exported graph does not compute what its checkpoint does."""


def make_sample_inputs(checkpoint: Checkpoint) -> list[ImageArray]:
    """Return typical inputs of the network, from an image that needs no data set."""
    image = data.astronaut()  # type: ignore[no-untyped-call]
    if checkpoint.template is None:
        return [np.asarray(cv2.resize(image, size)) for size in ((160, 128), (256, 288), (64, 64))]
    size, crops = checkpoint.stage["network"]["size"], []
    for perturbation in (1, 1.05 + 0.1j, 0.95 - 0.1j, 1.1):
        factor = perturbation * _FACE_SIZE / checkpoint.stage["face_size"]
        image_from_crop = Similarity(factor, _FACE_CENTER - factor * size * (0.5 + 0.5j))
        crops.append(warp_crop(image, image_from_crop, size, checkpoint.stage["max_halvings"]))
    return crops


def check_parity(graph: bytes, checkpoint: Checkpoint, precision: str) -> None:
    """Raise `ParityError` if an output of the serialized `graph` is outside its tolerance."""
    session, differences = SessionFactory().create_session(graph), defaultdict(list)
    for image in make_sample_inputs(checkpoint):
        expected = _run_checkpoint(checkpoint, image)
        for name, actual in zip(
            expected, session.run(list(expected), {"image": image}), strict=True
        ):
            values = torch.from_numpy(actual).sigmoid().numpy() if name == "score" else actual
            unit = checkpoint.stage["face_size"] if name in _LENGTHS else 1
            # The graph has no confidence or visibility for the iris rows.
            differences[name].append(np.abs(values - expected[name][: len(values)]).mean() / unit)
    for name, samples in differences.items():
        tolerance = _TOLERANCES[precision]["points" if name in _LENGTHS else name]
        if not (mean := np.mean(samples)) <= tolerance:
            raise ParityError(
                f"{precision} {name} differ from torch by {mean:.3g}, over {tolerance}"
            )


@torch.no_grad()
def _run_checkpoint(checkpoint: Checkpoint, image: ImageArray) -> dict[str, FloatArray]:
    """Run the network as it was trained, and apply the final activations."""
    outputs = checkpoint.network(torch.from_numpy(image)[None])
    for name in outputs.keys() & {"score", "confidence"}:
        outputs[name] = outputs[name].sigmoid()
    if "cells" in outputs:
        outputs["cells"] = outputs["cells"].flatten(1, 2)
    if "visible" in outputs:
        outputs["visible"] = outputs["visible"] > 0
    return {name: values[0].float().numpy() for name, values in outputs.items()}
