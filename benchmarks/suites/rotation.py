"""Suites that score sideways and upside-down faces."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import metrics
from benchmarks.datasets import load_portraits
from benchmarks.scenes import Scene, render_scene
from benchmarks.suites.results import Metric, Metrics, make_failure_rate, make_success_rate
from facealign_sdk import Aligner, Face
from facealign_sdk.geometry import compute_box_center
from facealign_sdk.io.images import load_image
from facealign_sdk.model.loader import Model
from training.datasets import readers

MAX_CORRECT_NME = 10  # percent of the face's size
_POSE_SAMPLE_COUNTS = {"frontal": 20, "left": 20, "right": 20}


def classify_result(faces: Sequence[Face], scene: Scene) -> str:
    """Return "right", "no_face" or "wrong", for the `faces` centered in the labeled face."""
    errors = [
        metrics.compute_box_nme(face.landmarks, scene.points)
        for face in faces
        if metrics.contains_point(scene.box, compute_box_center(face.box))
    ]
    if not errors:
        return "no_face"
    return "right" if max(errors) < MAX_CORRECT_NME else "wrong"


def evaluate_rotation(model: Model, data_root: Path) -> Metrics:
    """Score 100 faces at ±90° and at 180°: by default, and with `any_rotation`."""
    default_aligner = Aligner(model)
    rotation_aligner = Aligner(model, any_rotation=True)
    sources = load_portraits(data_root, 100)
    results: dict[str, Metrics] = {}
    for roll in (90, 180):
        scenes = [
            render_scene(source, 160, roll=roll * (-1) ** index)
            for index, source in enumerate(sources)
        ]
        for name, aligner, use_box in (
            ("default", default_aligner, False),
            ("any_rotation", rotation_aligner, False),
            ("any_rotation_with_box", rotation_aligner, True),
        ):
            classes = np.array(
                [
                    classify_result(
                        aligner.detect(scene.image, [scene.box] if use_box else None), scene
                    )
                    for scene in scenes
                ]
            )
            results[f"{name}.{roll}"] = {
                "right": make_success_rate(classes == "right"),
                "no_face": Metric(metrics.compute_mean_percent(classes == "no_face")),
                "wrong": make_failure_rate(classes == "wrong"),
            }
    return results


def evaluate_pose_filter(model: Model, data_root: Path) -> Metrics:
    """Run `facealign crop --any-rotation --max-yaw 30` on MERL-RAV faces at four rolls.

    `same_as_upright` is the percentage of 20 frontal faces and 40 profiles that are kept, or
    dropped, both upright and at that roll.
    """
    annotations = [
        annotation
        for pose, count in _POSE_SAMPLE_COUNTS.items()
        for annotation in list(readers.read_merl_rav(data_root, "test", (pose,)))[:count]
    ]
    is_kept = np.zeros((4, len(annotations)), bool)
    with tempfile.TemporaryDirectory() as directory:
        input_directory = Path(directory, "input")
        output_directory = Path(directory, "output")
        input_directory.mkdir()
        for quarter_turns, index in np.ndindex(is_kept.shape):
            image = np.rot90(load_image(annotations[index].path), -quarter_turns)
            Image.fromarray(image).save(input_directory / f"{quarter_turns}-{index}.bmp")
        options = ["--any-rotation", "--max-yaw", "30", "--model", str(model.path)]
        command = [sys.executable, "-m", "facealign_sdk", "crop", str(input_directory), *options]
        subprocess.run([*command, "--out", output_directory], check=True, capture_output=True)
        for quarter_turns, index in np.ndindex(is_kept.shape):
            crops = output_directory.glob(f"{quarter_turns}-{index}.*png")
            is_kept[quarter_turns, index] = any(crops)
    return {
        "kept_upright": Metric(metrics.compute_mean_percent(is_kept[0])),
        "same_as_upright": {
            str(90 * quarter_turns): make_success_rate(is_kept[quarter_turns] == is_kept[0])
            for quarter_turns in (1, 2, 3)
        },
    }
