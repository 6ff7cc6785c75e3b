"""The exported files. `tests/parity` compares the app graph's logic with the SDK."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks.metrics import compute_nme
from benchmarks.scenes import load_sample_scene, render_face_grid
from export.mobile.files import export_mobile
from export.mobile.graphs import GraphBuilder
from export.mobile.packages import build_package_files
from export.parity import ParityError
from facealign_sdk import Aligner
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import SessionFactory

ROOT = Path(__file__).parents[3]


def load_graph(path):
    session = SessionFactory().create_session(str(path))
    names = [output.name for output in session.get_outputs()]

    def run_session(image, **inputs):
        arrays = {name: np.array(value) for name, value in inputs.items()}
        return dict(zip(names, session.run(None, {"image": image, **arrays}), strict=True))

    return run_session


@pytest.fixture(scope="module")
def run_graph(mobile_export_directory):
    return load_graph(mobile_export_directory / "facealign.onnx")


def test_detection_graph_keeps_documented_outputs(run_graph, sample_image):
    (expected,) = Aligner(precision="fp32").detect(sample_image)
    outputs = run_graph(sample_image)
    assert [(name, value.shape, value.dtype) for name, value in outputs.items()] == [
        ("landmarks", (1, 68, 2), "float32"),
        ("scores", (1,), "float32"),
        ("boxes", (1, 4), "float32"),
        ("confidence", (1, 68), "float32"),
        ("visible", (1, 68), "bool"),
        ("pose", (1, 3), "float32"),
        ("pose_matrix", (1, 4, 4), "float32"),
    ]
    np.testing.assert_allclose(outputs["landmarks"][0], expected.landmarks, atol=0.5)


@pytest.mark.parametrize("shape", [(1, 1, 3), (37, 1001, 1), (333, 251, 4)])
def test_detection_graph_finds_no_face_in_blank_image(run_graph, shape):
    assert run_graph(np.zeros(shape, np.uint8))["landmarks"].shape == (0, 68, 2)


def test_detection_graph_takes_optional_inputs(run_graph):
    image = render_face_grid([load_sample_scene()], 12)[0]
    boxes = run_graph(image)["boxes"]
    assert len(boxes) == 12
    assert (np.diff((boxes[:, 2:] - boxes[:, :2]).prod(1)) <= 0).all()
    np.testing.assert_array_equal(run_graph(image, max_faces=3)["boxes"], boxes[:3])
    assert not len(run_graph(image, min_score=np.float32(1.01))["boxes"])
    rotated_boxes = run_graph(np.rot90(image), rotation=90)["boxes"]
    np.testing.assert_allclose(np.sort(rotated_boxes, 0), np.sort(boxes, 0), atol=0.5)


@pytest.mark.parametrize("suffix", ["onnx", "int8.onnx", "int8.ort"])
def test_landmark_graph_scores_each_shape(mobile_export_directory, sample_image, face, suffix):
    run_session = load_graph(mobile_export_directory / f"facealign-track.{suffix}")
    shapes = np.float32([face.landmarks + 6, face.landmarks + np.array((110, -60))])
    outputs = run_session(sample_image, last_landmarks=shapes)
    assert compute_nme(outputs["landmarks"][0], face.landmarks) < 1.5
    assert outputs["scores"][1] < 0.5 < outputs["scores"][0]
    assert run_session(sample_image, last_landmarks=shapes[:0])["scores"].shape == (0,)


def test_app_graph_is_small_and_has_no_default_input(mobile_export_directory):
    model = onnx.load(mobile_export_directory / "facealign-app.onnx")
    assert model.ByteSize() < 2.5e6
    input_names = {value.name for value in model.graph.input}
    assert {"rotation", "min_score", "max_faces"} <= input_names
    assert not input_names & {tensor.name for tensor in model.graph.initializer}


def test_operator_list_has_only_runtime_domains(mobile_export_directory):
    operators = (mobile_export_directory / "required_operators.config").read_text()
    assert "NonMaxSuppression" in operators
    assert "\nfacealign" not in operators


def test_package_graphs_are_current():
    files = build_package_files()
    stale_paths = [path for path, contents in files.items() if path.read_bytes() != contents]
    assert not stale_paths, "run `python -m export.mobile.packages`"


def test_command_exports_checkpoint_directory(tmp_path, sample_image):
    (tmp_path / "mine").symlink_to(ROOT / "models/paper")
    command = [sys.executable, "-m", "export", tmp_path / "mine", "--target", "mobile"]
    subprocess.run([*command, "--out", tmp_path / "out"], cwd=ROOT, check=True)
    outputs = load_graph(tmp_path / "out/facealign.onnx")(sample_image)
    (expected,) = Aligner("paper", "fp32").detect(sample_image)
    assert list(outputs) == ["landmarks", "scores", "boxes"]
    assert compute_nme(outputs["landmarks"][0], expected.landmarks) < 0.5


def test_export_writes_nothing_when_graph_differs(tmp_path, monkeypatch):
    other_graph = GraphBuilder(load_model("projected-3d")).build_detection_graph()
    monkeypatch.setattr(GraphBuilder, "build_detection_graph", lambda self: other_graph)
    with pytest.raises(ParityError, match="differs from the SDK"):
        export_mobile(Path("fast"), tmp_path)
    assert not any(tmp_path.iterdir())
