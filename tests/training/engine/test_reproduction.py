from importlib.util import find_spec
from pathlib import Path

import pytest

from training.config import MODELS
from training.datasets.labels import DataError
from training.engine.reproduction import Step, list_steps, run_steps


def test_steps_train_every_shipped_checkpoint_with_existing_commands():
    steps = list_steps(Path("data"), Path("runs"), Path("python"), [])
    recipes = {step.arguments[1] for step in steps if step.arguments[0] == "training"}
    assert {path.parent.name for path in MODELS.glob("*/*.safetensors")} <= recipes
    assert all(find_spec(step.arguments[0]) for step in steps)


def test_run_steps_updates_tables_and_resumes_after_failure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fit.py").write_text("open('log', 'a').write('x'); print('[score]\\nbias = 2.5')")
    Path("fail.py").write_text("raise SystemExit(3)")
    settings = Path("model.toml")
    settings.write_text("# A comment.\n[judged]\nbias = 1\nstale = 1\n\n[confidence]\nbias = 1\n")
    steps = [
        Step("fit", ["fit"], (settings, "judged"), [(settings, "confidence")]),
        Step("last", ["fail"]),
    ]
    with pytest.raises(DataError, match="last exited with status 3"):
        run_steps(steps, tmp_path / "progress")
    Path("fail.py").write_text("open('log', 'a').write('y')")
    run_steps(steps, tmp_path / "progress")
    assert Path("log").read_text() == "xy"
    assert settings.read_text().strip() == "# A comment.\n[judged]\nbias = 2.5"
