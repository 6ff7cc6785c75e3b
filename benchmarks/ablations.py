"""`python -m benchmarks.ablations RUNS... --data ROOT`: score Liu et al.'s ablations on 300-W.

Each of RUNS is the `--models` directory of one seed. A recipe takes the network that it lacks from
`base`. Errors are inter-pupil: the mean of the seeds, and half their range.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks import metrics
from benchmarks.models import load_torch_network
from facealign_sdk.geometry import FloatArray, ImageArray, Template, as_complex
from facealign_sdk.inference.predictor import LandmarkPredictor
from facealign_sdk.io.images import load_image
from facealign_sdk.markup import IBUG68
from training.checkpoint import Checkpoint
from training.datasets import readers
from training.datasets.labels import FaceAnnotation

_SUBSETS = ("common", "challenging")
_COLUMNS = (*_SUBSETS, "full", "inner", "jaw", "across", "along")
_JAW = list(IBUG68.regions["jaw"])


class Variant:
    """The pipeline, with the changes that its two recipe tables specify."""

    def __init__(self, directory: Path, *, placed_by_labels: bool = False) -> None:
        fnm, lam = (
            Checkpoint.load(path if path.exists() else directory.with_name("base") / path.name)
            for path in (directory / "fnm.safetensors", directory / "lam.safetensors")
        )
        self._fnm = LandmarkPredictor(load_torch_network(fnm, directory))
        self._lam = LandmarkPredictor(load_torch_network(lam, directory))
        self._stage = lam.stage
        self._fnm_indices = fnm.stage["loss"].get("only") or list(range(len(IBUG68)))
        self._placed_by_labels = placed_by_labels

    def predict_landmarks(self, image: ImageArray, face: FaceAnnotation) -> FloatArray:
        """Return (68, 2) image points, starting from the official box."""
        fnm = self._fnm
        lam = self._lam
        assert face.box is not None
        if self._stage["jitter"][0].get("on_box"):
            return lam.predict(image, lam.template.fit_to_box(face.box)).image_points
        coarse = face.points
        if not self._placed_by_labels:
            coarse = fnm.predict(image, fnm.template.fit_to_box(face.box)).image_points
        if self._stage.get("shear"):
            return self._predict_on_affine_crop(image, coarse)
        template = Template(lam.template.crop_points[self._fnm_indices])
        return lam.predict(image, template.fit_to_landmarks(coarse[self._fnm_indices])).image_points

    def _predict_on_affine_crop(self, image: ImageArray, coarse: FloatArray) -> FloatArray:
        size = self._stage["network"]["size"]
        template = self._lam.template.crop_points
        crop_from_image = np.linalg.lstsq(np.insert(coarse, 2, 1, 1), template)[0].T
        crop = np.asarray(cv2.warpAffine(image, crop_from_image, (size, size)), np.uint8)
        points = self._lam.predict_crop(crop).crop_points
        image_from_crop = cv2.invertAffineTransform(crop_from_image)
        return np.asarray(cv2.transform(points[None], image_from_crop))[0]


def compute_errors(points: FloatArray, labels: FloatArray) -> list[float]:
    """Return the NME of all points, off the jaw, on it, and across and along the jaw's curve."""
    scale = 100 / metrics.compute_inter_pupil_distance(labels)
    offsets = as_complex(points - labels).ravel() * scale
    tangents = np.gradient(as_complex(labels[_JAW]).ravel())
    jaw_offsets = offsets[_JAW] * np.exp(-1j * np.angle(tangents))
    parts = offsets, np.delete(offsets, _JAW), jaw_offsets, jaw_offsets.imag, jaw_offsets.real
    return [float(np.abs(part).mean()) for part in parts]


def _evaluate_variant(
    variant: Variant, subsets: list[list[tuple[ImageArray, FaceAnnotation]]]
) -> list[float]:
    """Return one value for each of `_COLUMNS`."""
    errors = [
        [
            compute_errors(variant.predict_landmarks(image, face), face.points)
            for image, face in rows
        ]
        for rows in subsets
    ]
    return [*(np.mean(rows, 0)[0] for rows in errors), *np.vstack(errors).mean(0)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablations", description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    subsets = [
        [(load_image(face.path), face) for face in readers.read_300w(options.data, subset)]
        for subset in _SUBSETS
    ]
    results = defaultdict(list)
    for run in options.runs:
        variants = {directory.name: Variant(directory) for directory in sorted(run.iterdir())}
        variants["base, placed by labels"] = Variant(run / "base", placed_by_labels=True)
        for name, variant in variants.items():
            results[name].append(_evaluate_variant(variant, subsets))
    print("| Recipe | Seeds |", " | ".join(_COLUMNS), "|")
    for name, seeds in results.items():
        cells = (
            f"{np.mean(column):.2f} ± {np.ptp(column) / 2:.2f}" for column in np.array(seeds).T
        )
        print(f"| {name} | {len(seeds)} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
