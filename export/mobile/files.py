"""Writes the files of `python -m export MODEL --target mobile`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

from export.mobile.graphs import GraphBuilder
from export.mobile.parity import check_mobile_parity
from export.model_directory import export_model
from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.loader import Model, get_onnx_file_name, list_bundled_models, load_model
from facealign_sdk.model.manifest import MANIFEST_FILE_NAME
from facealign_sdk.model.session import SessionFactory


def export_mobile(source: Path, output_directory: Path, *, quantize: bool = False) -> list[Path]:
    """Export a bundled model's name, an exported model directory or a checkpoint directory.

    The int8 graphs are written if the model has int8 files, or if `quantize` makes them from
    checkpoints. Nothing is written unless the graphs agree with the SDK.
    """
    # An int8 graph that is already there would otherwise be left over from other weights.
    quantize = quantize or any(output_directory.glob(get_onnx_file_name("facealign*", "int8")))
    files: dict[str, bytes] = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        location: str | Path = source
        if str(source) in list_bundled_models():
            location = str(source)
        elif not (source / MANIFEST_FILE_NAME).exists():
            export_model(source, location := directory / "model", quantize=quantize)
        model = load_model(location, SessionFactory("fp32"))
        files |= _export_precision(model, "fp32")
        networks = model.detector, model.verifier, model.fnm, model.lam
        int8_paths = [
            network.path.with_name(get_onnx_file_name(network.path.stem, "int8"))
            for network in networks
        ]
        if quantize or all(path.exists() for path in int8_paths):
            model = load_model(location, SessionFactory("int8"))
            files |= _export_precision(model, "int8")
        files |= _convert_to_ort(files, directory / "ort")
    for name, contents in files.items():
        write_atomically(output_directory / name, contents)
    return [output_directory / name for name in sorted(files)]


def _export_precision(model: Model, precision: str) -> dict[str, bytes]:
    builder = GraphBuilder(model)
    graphs = {
        "facealign-app": builder.build_app_graph().SerializeToString(),
        "facealign": builder.build_detection_graph().SerializeToString(),
        "facealign-track": builder.build_landmark_graph().SerializeToString(),
    }
    for graph in graphs.values():
        onnx.checker.check_model(graph)
    check_mobile_parity(model, graphs["facealign-app"], graphs["facealign"])
    return {get_onnx_file_name(name, precision): graph for name, graph in graphs.items()}


def _convert_to_ort(files: dict[str, bytes], directory: Path) -> dict[str, bytes]:
    """Return the ORT format of the graphs, and the list of operators for a reduced build.

    The format stores a network's weights at each call, too often for the app graph.
    """
    for name, contents in files.items():
        if not name.startswith("facealign-app"):
            write_atomically(directory / name, contents)
    converter = [sys.executable, "-m", "onnxruntime.tools.convert_onnx_models_to_ort"]
    options = ["--optimization_style", "Fixed", "--target_platform", "arm"]
    subprocess.run([*converter, directory, *options], check=True, capture_output=True)
    return {path.name: path.read_bytes() for path in directory.iterdir()}
