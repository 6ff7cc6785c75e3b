import json
import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from benchmarks.metrics import compute_nme
from export import model_directory
from export.parity import ParityError, check_parity
from facealign_sdk import Aligner
from facealign_sdk.model.loader import BUNDLED_DIRECTORY
from training.checkpoint import MODELS
from training.datasets.labels import DataError

FILES = sorted(BUNDLED_DIRECTORY.glob("*/*.onnx"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_bundled_graph_agrees_with_checkpoint(path):
    checkpoint = model_directory.load_checkpoint(
        MODELS / path.parent.name / f"{path.name.split('.')[0]}.safetensors"
    )
    precision = "int8" if "int8" in path.name else "fp32"
    check_parity(path.read_bytes(), checkpoint, precision)
    for weights in checkpoint.network.parameters():
        weights.data.mul_(1.1)
    with pytest.raises(ParityError):
        check_parity(path.read_bytes(), checkpoint, precision)


@pytest.mark.parametrize("path", [path for path in FILES if "int8" in path.name])
def test_int8_weights_cannot_saturate_without_vnni(path):
    weights = [
        one for one in onnx.load(path).graph.initializer if one.data_type == onnx.TensorProto.INT8
    ]
    assert (
        2 * 255 * max(abs(numpy_helper.to_array(one).astype(int)).max() for one in weights) < 2**15
    )


def test_export_rebuilds_the_default_model(tmp_path, sample_image, face):
    written = model_directory.export_model(MODELS / "default", tmp_path, quantize=True)
    assert {path.name for path in written} == {
        path.name for path in (BUNDLED_DIRECTORY / "default").iterdir()
    }
    (rebuilt,) = Aligner(tmp_path).detect(sample_image)
    assert rebuilt.landmarks == pytest.approx(face.landmarks, abs=0.3)
    assert rebuilt.score == pytest.approx(face.score, abs=0.01)
    assert not any(b"site-packages" in path.read_bytes() for path in written)


def test_only_unscored_model_without_detector_gets_bundled_verifier():
    def get_verifier(settings, has_detector=False, is_scored=False):
        return model_directory.resolve_score_config(
            settings, has_detector=has_detector, is_scored=is_scored
        )[1]

    fitted = {"score": {"bias": 0, "detector": 1, "detector_gate": 0, "fnm": 0.5}}
    assert get_verifier({}) == get_verifier(fitted) == "default"
    assert get_verifier({}, has_detector=True) is get_verifier(fitted, is_scored=True) is None


def test_export_rejects_misspelled_setting(tmp_path):
    source = shutil.copytree(MODELS / "paper", tmp_path / "source")
    (source / "model.toml").write_text("[fnm]\npases = 2")
    with pytest.raises(DataError, match=r"model\.toml.*pases"):
        model_directory.export_model(source, tmp_path / "out", quantize=False)


@pytest.mark.parametrize("base", ["default", "paper"])
def test_looks_again_setting_averages_with_flip(tmp_path, sample_image, face, base):
    (tmp_path / "model.toml").write_text(f'base = "{base}"\nlooks_again = true')
    model_directory.export_model(tmp_path, tmp_path / "out", quantize=False)
    (once,), (twice,) = (
        Aligner(model).detect(sample_image, boxes=[face.box]) for model in (base, tmp_path / "out")
    )
    assert 0.05 < np.abs(twice.landmarks - once.landmarks).mean() < 1
    assert (twice.confidence is None) == (once.confidence is None)


def test_model_without_verifier_scores_by_detector(tmp_path, sample_image):
    shutil.copytree(BUNDLED_DIRECTORY / "paper", tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    del manifest["judge"]
    manifest["score"] = {"bias": -1.941, "detector": 1.617, "detector_gate": 1.252}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (alone,), (judged,) = (Aligner(model).detect(sample_image) for model in (tmp_path, "paper"))
    np.testing.assert_array_equal(alone.landmarks, judged.landmarks)
    assert 0.5 < alone.score < judged.score


def test_export_writes_nothing_on_parity_error(tmp_path, monkeypatch):
    wrong = onnx.load(BUNDLED_DIRECTORY / "default/fnm.onnx")
    monkeypatch.setattr(model_directory, "convert_to_onnx", lambda *_: (wrong, {}))
    with pytest.raises(ParityError, match="differ from torch"):
        model_directory.export_model(MODELS / "paper", tmp_path, quantize=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(
    not shutil.which("qemu-x86_64") or platform.machine() != "x86_64", reason="needs QEMU"
)
def test_int8_is_accurate_without_vnni(tmp_path, sample_image, face):
    np.save(tmp_path / "photo.npy", sample_image)
    code = (
        "import sys, numpy, facealign_sdk as f;"
        "print(f.Aligner().detect(numpy.load(sys.argv[1]))[0].landmarks.tolist())"
    )
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", code, tmp_path / "photo.npy"]
    points = json.loads(
        subprocess.check_output(command, cwd=MODELS.parent, stderr=subprocess.DEVNULL)
    )
    assert compute_nme(np.array(points), face.landmarks) < 0.5
