import json
import shutil
from dataclasses import replace

import pytest

from export import model_directory
from facealign_sdk.model.loader import BUNDLED_DIRECTORY, load_model
from facealign_sdk.model.manifest import Manifest
from facealign_sdk.model.terms import is_commercial
from training.checkpoint import MODELS, Checkpoint
from training.datasets import terms
from training.datasets.labels import DataError


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(model_directory, "_export_graphs", lambda *_, **__: {})
    return shutil.copytree(MODELS / "mesh", tmp_path / "source")


def export_manifest(source):
    (path,) = model_directory.export_model(source, source.parent / "out", quantize=False)
    return path.read_bytes()


def test_bundled_mesh_records_only_cleared_sources(source):
    expected = {terms.FAIRFACE, terms.COCO, terms.MEDIAPIPE}
    assert set(load_model("mesh").terms) == expected
    assert set(Manifest.from_json(export_manifest(source)).terms) == expected
    assert json.loads((BUNDLED_DIRECTORY / "mesh/manifest.json").read_bytes())["commercial"] is True


def test_default_model_is_not_cleared():
    assert not is_commercial(load_model("default").terms)


def remove_key(path, key):
    values = json.loads(path.read_bytes())
    del values[key]
    path.write_text(json.dumps(values))


def remove_from(path, marker):
    path.write_text(path.read_text(encoding="utf-8").partition(marker)[0], encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda source: (source / "detector.safetensors").unlink(), "detector"),
        (lambda source: shutil.copy(MODELS / "detector/detector.safetensors", source), "detector"),
        (lambda source: remove_key(source / "pose.json", "terms"), r"pose\.json"),
        (lambda source: remove_from(source / "model.toml", "[[terms]]"), r"behind `\[score\]`"),
        (lambda source: remove_from(source / "model.toml", "[score]"), r"default `\[score\]`"),
        (lambda source: (source / "model.toml").write_text('base = "fast"'), "fast"),
    ],
)
def test_export_refuses_commercial_model_with_uncleared_part(source, change, name):
    change(source)
    with pytest.raises(DataError, match=f"commercial = true.*{name}"):
        export_manifest(source)


def test_manifest_is_not_commercial_with_one_uncleared_checkpoint(source):
    for path in source.glob("*.safetensors"):
        checkpoint = Checkpoint.load(path)
        record = (terms.WIDER,) if path.stem == "fnm" else checkpoint.terms
        replace(checkpoint, stage=checkpoint.stage | {"commercial": False}, terms=record).save(path)
    contents = export_manifest(source)
    assert json.loads(contents)["commercial"] is False
    assert terms.WIDER in Manifest.from_json(contents).terms
