"""Files that commit 187ca81 wrote load, and give the results that they gave then."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from facealign_sdk import Aligner, Face
from training.checkpoint import Checkpoint
from training.recipe import read_recipe

RELEASE = Path(__file__).parents[1] / "data/release-187ca81"
EXPECTED = json.loads((RELEASE / "expected.json").read_bytes())
BOX = (178, 85, 270, 178)


def test_checkpoint_gives_stored_points(sample_image):
    network = Checkpoint.load(RELEASE / "checkpoint.safetensors").network
    with torch.no_grad():
        points = network(torch.from_numpy(sample_image[70:190:4, 165:285:4].copy())[None])[
            "points"
        ][0]
    np.testing.assert_allclose(points, EXPECTED["checkpoint"], atol=2e-3)


def test_standalone_model_gives_stored_results(sample_image):
    aligner, expected = Aligner(RELEASE / "models/standalone"), EXPECTED["standalone"]
    (detected,), (aligned,) = aligner.detect(sample_image), aligner.detect(sample_image, [BOX])
    np.testing.assert_allclose(detected.landmarks, expected["detected"], atol=0.02)
    np.testing.assert_allclose(aligned.landmarks, expected["given_box"], atol=0.02)
    assert detected.score == pytest.approx(expected["score"], abs=1e-3)


@pytest.mark.parametrize("name", ["judged", "based", "flipped"])
def test_model_that_uses_bundled_networks_gives_stored_results(sample_image, name):
    """The tolerance allows for later releases' bundled weights."""
    aligner, expected = Aligner(RELEASE / "models" / name), EXPECTED[name]
    (detected,), (aligned,) = aligner.detect(sample_image), aligner.detect(sample_image, [BOX])
    # These 30 px networks run once, so their points also follow the bundled detector's box.
    for face, key, tolerance in ((detected, "detected", 2.5), (aligned, "given_box", 1.5)):
        assert np.linalg.norm(face.landmarks - expected[key], axis=1).mean() < tolerance
    assert detected.score == pytest.approx(expected["score"], abs=0.05)


def test_face_json_round_trips_and_equals_pickle():
    records = json.loads((RELEASE / "faces.json").read_bytes())
    faces = [Face.from_dict(record) for record in records]
    assert faces == pickle.loads((RELEASE / "faces.pickle").read_bytes())
    for face, record in zip(faces, records, strict=True):
        assert record.items() <= face.to_dict().items()


def test_recipe_keeps_its_values():
    _, configs = read_recipe(str(RELEASE / "recipe.toml"))
    assert [(config.steps, config.network["size"]) for config in configs.values()] == [
        (1000, 30),
        (400, 128),
    ]
