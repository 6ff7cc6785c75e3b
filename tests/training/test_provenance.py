from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from facealign_sdk.model.terms import SourceTerms, is_commercial
from training.checkpoint import MODELS, Checkpoint, read_terms
from training.config import RunOptions
from training.datasets import mesh_labels, teacher_labels, terms
from training.datasets.labels import DataError
from training.datasets.sources import get_source_terms
from training.engine import trainer
from training.provenance import collect_terms
from training.pseudo_labeling.teacher import relabel_source
from training.recipe import read_recipe
from training.tasks.alignment import AlignmentTask

RESTRICTED = SourceTerms("Restricted set", "research only")


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setattr(trainer, "_CALIBRATION_CROP_COUNT", 2)
    monkeypatch.setattr(AlignmentTask, "validate", lambda *_: {})
    return replace(read_recipe("mesh")[1]["fnm"], steps=1, batch=2, fine_tune=[])


@pytest.fixture
def train(mesh_root, tmp_path):
    def run(config, data_root=mesh_root):
        return trainer.train(config, RunOptions(data_root), tmp_path / "state.pt")

    return run


@pytest.fixture
def restricted_path(tmp_path):
    checkpoint = Checkpoint.load(MODELS / "paper/fnm.safetensors")
    replace(checkpoint, terms=(RESTRICTED,)).save(path := tmp_path / "restricted.safetensors")
    return str(path)


def test_checkpoint_stores_terms_of_images_and_labeler(config, train, tmp_path):
    train(config).save(path := tmp_path / "fnm.safetensors")
    assert set(read_terms(path)) == {terms.FAIRFACE, terms.COCO, terms.MEDIAPIPE}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"sources": {"mesh-fairface": 1, "300w": 1}}, "300-W"),
        ({"sources": {"mine/labels.xml": 1}}, r"labels\.xml \(not recorded\)"),
        ({"textures": "no-faces"}, "VOC"),
        ({"network": {"kind": "teacher", "backbone": "maker/backbone"}}, "backbone"),
    ],
)
def test_commercial_recipe_refuses_uncleared_material(config, train, changes, name):
    with pytest.raises(DataError, match=f"commercial = true.*{name}"):
        train(replace(config, **changes))


@pytest.mark.parametrize("key", ["start_from", "placed_by"])
def test_commercial_recipe_refuses_restricted_checkpoint(config, train, restricted_path, key):
    with pytest.raises(DataError, match="Restricted set"):
        train(replace(config, **{key: restricted_path}))


def test_commercial_recipe_refuses_later_stage_before_training(config, train, tmp_path):
    with pytest.raises(DataError, match="WIDER"):
        train(replace(config, fine_tune=[replace(config, textures="wider")]))
    assert not (tmp_path / "state.pt").exists()


def test_resumed_run_keeps_terms_of_replaced_start(config, train, restricted_path):
    config = replace(config, commercial=False, start_from=restricted_path)
    assert RESTRICTED in train(config).terms
    Path(restricted_path).unlink()
    assert RESTRICTED in train(config).terms


def test_state_without_record_is_not_cleared(config, train, tmp_path):
    train(config)
    state = torch.load(path := tmp_path / "state.pt")
    del state["terms"]
    torch.save(state, path)
    with pytest.raises(DataError, match=r"state\.pt \(not recorded\)"):
        train(config)


def test_mined_negatives_carry_terms_of_miner(config, train, tmp_path):
    rows = [(tmp_path / "a.png", np.zeros(4))]
    mesh_labels.write_labels(tmp_path, mesh_labels.NEGATIVES, rows, (RESTRICTED,))
    with pytest.raises(DataError, match="Restricted set"):
        train(config, tmp_path)


def test_taught_labels_carry_terms_of_teacher_and_images(
    tmp_path, write_300w, sample_image, reference_landmarks
):
    write_300w(tmp_path, sample_image, reference_landmarks)
    teacher = replace(Checkpoint.load(MODELS / "fast/lam.safetensors"), terms=(RESTRICTED,))
    relabel_source([teacher], tmp_path, "300w")
    for source in ("taught-300w", "300w"):  # the second takes the teacher's irises
        assert set(get_source_terms(source, tmp_path)) == {RESTRICTED, terms.W300}


def test_labels_without_record_are_not_cleared(tmp_path):
    teacher_labels.get_path(tmp_path, "fairface").parent.mkdir()
    np.savez(teacher_labels.get_path(tmp_path, "fairface"), paths=["a.jpg"])
    assert not is_commercial(get_source_terms("taught-fairface", tmp_path))


def test_declaration_clears_own_data_but_no_published_set(config, tmp_path):
    table = 'license = "Ours"\ncommercial = true\n'
    text = "".join(f'["{name}"]\n{table}' for name in ("a/b.xml", "no-faces", "300w"))
    (tmp_path / "terms.toml").write_text(text, encoding="utf-8-sig")
    config = replace(config, sources={"a/b.xml": 1}, textures="no-faces")
    assert collect_terms(config, RunOptions(tmp_path)) == tuple(
        SourceTerms(name, "Ours", commercial=True) for name in ("a/b.xml", "no-faces")
    )
    assert get_source_terms("300w", tmp_path) == (terms.W300,)


@pytest.mark.parametrize("line", ['commercial = "false"', "comercial = true"])
def test_declaration_rejects_invalid_key(tmp_path, line):
    (tmp_path / "terms.toml").write_text(f'[train]\nlicense = "Ours"\n{line}')
    with pytest.raises(DataError, match=r"terms\.toml.*mercial"):
        get_source_terms("train", tmp_path)


def test_format_1_checkpoint_loads_and_is_not_cleared(tmp_path, restricted_path):
    with safe_open(restricted_path, "pt") as file:
        text = file.metadata()["facealign"]
    text = text[: text.index(', "terms"')].replace('"format": 2', '"format": 1') + "}"
    path = tmp_path / "released.safetensors"
    save_file(load_file(restricted_path), path, {"facealign": text})
    (entry,) = Checkpoint.load(path).terms
    assert (entry.license, entry.commercial) == ("not recorded", False)
