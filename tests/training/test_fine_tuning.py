import json
import logging
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import accuracy
from export import __main__ as export_command
from facealign_sdk import Aligner, Face, Tracker, draw
from tests.training.label_files import (
    format_pts,
    write_image,
    write_labels,
)
from training import __main__ as training_command
from training.checkpoint import Checkpoint
from training.engine import trainer
from training.recipe import RECIPES, read_recipe, resolve_checkpoint_path


def test_partly_labeled_set_trains_exports_and_scores(
    tmp_path, monkeypatch, capsys, sample_image, reference_landmarks
):
    """Runs the documented commands, in this process so that torch is imported once."""
    expected = Face(reference_landmarks, np.zeros(4, np.float32)).five_points
    for index, name in enumerate("abc"):
        points = expected.copy()
        points[2 * index] = np.nan
        write_image(tmp_path / f"train/{name}.png", image=Image.fromarray(sample_image))
        write_labels(tmp_path / f"train/{name}.pts", format_pts(points))
    recipe = (RECIPES / "fine-tune.toml").read_text()
    recipe = recipe.replace("steps = 1000\nrate = 0.005", "steps = 200\nrate = 0.012\nbatch = 16")
    recipe = recipe.replace("steps = 400\nrate = 0.003", "steps = 90\nrate = 0.02\nbatch = 4")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trainer, "_CALIBRATION_CROP_COUNT", 8)
    # Both settings would outlast the test.
    monkeypatch.setattr(logging, "disable", lambda _: None)
    monkeypatch.setattr("torch.set_flush_denormal", lambda _: None)
    Path("five.toml").write_text(recipe)
    for main, arguments in (
        (training_command.main, "five.toml --data . --models ."),
        (export_command.main, "five --out exported"),
        (accuracy.main, "--model exported/five --suites own_labels --data train --json"),
    ):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["command", *arguments.split()])
        main()
    assert json.loads(capsys.readouterr().out)["own_labels"]["error"] < 10
    (face,) = Tracker(Aligner("exported/five")).update(sample_image)
    np.testing.assert_allclose(face.landmarks, expected, atol=8)
    assert Face.from_dict(json.loads(json.dumps(face.to_dict()))) == face
    assert (draw(sample_image, face) != sample_image).any()


def test_fine_tune_recipe_matches_checkpoint_layers_without_score_head():
    for stage in read_recipe("fine-tune")[1].values():
        network = Checkpoint.load(resolve_checkpoint_path(stage.start_from)).stage["network"]
        assert stage.network == {key: network[key] for key in network.keys() - {"scored"}}
