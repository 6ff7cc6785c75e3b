import json
import shutil

import onnxruntime
import pytest

from facealign_sdk import Aligner, FaceAlignError
from facealign_sdk.model.loader import BUNDLED_DIRECTORY, load_model
from facealign_sdk.model.manifest import Manifest, ScoreConfig
from facealign_sdk.model.migration import migrate_score


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("manifest.json", lambda data: data[:100]),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"format": 99}).encode()),
        ("manifest.json", lambda data: data.replace(b'"size": 30', b'"size": 32')),
        ("lam.int8.onnx", lambda data: data[: len(data) // 2]),
        ("lam.int8.onnx", lambda data: data[:200_000] + bytes(4096) + data[204_096:]),
    ],
)
def test_aligner_rejects_damaged_model_directory(tmp_path, sample_image, face, name, damage):
    directory = shutil.copytree(BUNDLED_DIRECTORY / "default", tmp_path / "mine")
    assert Aligner(directory).detect(sample_image) == [face]
    (directory / name).write_bytes(damage((directory / name).read_bytes()))
    with pytest.raises(FaceAlignError, match="mine"):
        Aligner(directory)


@pytest.mark.parametrize("path", sorted(BUNDLED_DIRECTORY.glob("*/manifest.json")), ids=str)
def test_manifest_round_trips(path):
    assert Manifest.from_json(path.read_bytes()).to_json() == path.read_bytes()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"score": {"bias": "high"}}, "`score`"),
        ({"fnm": {"pases": 2}}, "pases"),
        ({"pose": {}}, "`pose`"),
    ],
)
def test_manifest_names_invalid_key(values, cause):
    with pytest.raises(ValueError, match=cause):
        Manifest.from_dict(values)


def test_load_model_follows_chain_of_bases(tmp_path):
    (tmp_path / "manifest.json").write_bytes(Manifest(base="fast").to_json())
    model = load_model(tmp_path)
    assert (model.lam.path.parent.name, model.fnm.path.parent.name) == ("fast", "default")


def test_fnm_overrides_apply_to_inherited_fnm(tmp_path):
    manifest = Manifest(base="default", fnm_overrides={"passes": 5})
    (tmp_path / "manifest.json").write_bytes(manifest.to_json())
    model = load_model(tmp_path)
    assert (model.fnm.config.passes, model.fnm.config.size) == (5, 30)
    assert model.verifier is model.fnm


def test_detector_overrides_apply_to_bundled_detector(tmp_path):
    manifest = Manifest(base="default", detector_overrides={"face_size": 16})
    (tmp_path / "manifest.json").write_bytes(manifest.to_json())
    config = load_model(tmp_path).detector.config
    assert (config.face_size, config.stride) == (16, 8)


def test_migrate_score_changes_only_bundled_networks_terms():
    score = ScoreConfig(bias=-1, detector=2, detector_gate=-1, fnm=0.5, lam=0.25)
    assert migrate_score(score, uses_bundled_detector=False, uses_bundled_fnm=False) == score
    migrated = migrate_score(score, uses_bundled_detector=True, uses_bundled_fnm=False)
    assert (migrated.fnm, migrated.lam) == (score.fnm, score.lam)
    assert migrated.detector != score.detector
    actual, expected = (table.bias + table.detector * table.assumed for table in (migrated, score))
    assert actual == pytest.approx(expected)


def test_migrate_score_maps_released_default_table_to_bundled_one():
    released = ScoreConfig(bias=-1.053, detector=1.081, detector_gate=-1.603, fnm=0.855)
    migrated = migrate_score(released, uses_bundled_detector=True, uses_bundled_fnm=True)
    expected = load_model("paper").score
    for key in ("bias", "detector", "fnm"):
        assert getattr(migrated, key) == pytest.approx(getattr(expected, key), abs=0.02)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_aligner_rejects_provider_that_fails_to_load(monkeypatch):
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("CUDA is installed")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    with pytest.raises(FaceAlignError, match="CUDAExecutionProvider could not be loaded"):
        Aligner(providers=providers)


def test_find_model_explains_omitted_non_commercial_model(tmp_path, monkeypatch):
    monkeypatch.setattr("facealign_sdk.model.loader.BUNDLED_DIRECTORY", tmp_path)
    with pytest.raises(FaceAlignError, match="'default' has non-commercial weights"):
        load_model("default")
