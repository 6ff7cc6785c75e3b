"""Writes one model's directory, in the format that the runtime loads."""

import json
import tomllib
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from export.onnx_graph import convert_to_onnx, store_weights_as_fp16
from export.parity import ParityError, check_parity, make_sample_inputs
from export.provenance import collect_model_terms
from export.quantization import quantize_model
from facealign_sdk.io.files import write_atomically
from facealign_sdk.markup import IBUG68, parse_markup
from facealign_sdk.model.loader import DETECTOR, get_onnx_file_name
from facealign_sdk.model.manifest import (
    MANIFEST_FILE_NAME,
    DetectorConfig,
    Manifest,
    PredictorConfig,
    ScoreConfig,
    parse_config,
)
from training.checkpoint import MODELS, Checkpoint
from training.datasets.labels import DataError
from training.fitting.confidence import apply_confidence_calibration
from training.networks.cascades import Cascade
from training.provenance import check_commercial_use

SETTINGS_FILE_NAME = "model.toml"
_NETWORK_NAMES = (DETECTOR, "fnm", "lam")
# The keys of a network's table that also apply if the model inherits that network.
_OVERRIDE_KEYS = {DETECTOR: ("face_size",), "fnm": ("passes", "converged", "settled")}
_FITTED_TABLES = ("pose", "remap")  # each is a JSON file beside the checkpoints


def read_settings(source_directory: Path) -> dict[str, Any]:
    """Return the tables of the directory's `model.toml`, which is optional."""
    path = source_directory / SETTINGS_FILE_NAME
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise DataError(f"{path}: {error}") from error


def load_checkpoint(path: Path) -> Checkpoint:
    """Load a checkpoint for export, with the `[confidence]` calibration of its `model.toml`."""
    checkpoint = Checkpoint.load(path)
    if isinstance(checkpoint.network, Cascade):
        raise DataError(f"{path}: a cascade has no ONNX form; benchmarks.accuracy scores it")
    if path.stem == "lam" and (calibration := read_settings(path.parent).get("confidence")):
        apply_confidence_calibration(checkpoint.network, **calibration)
    return checkpoint


def export_model(source_directory: Path, output_directory: Path, *, quantize: bool) -> list[Path]:
    """Export a model's checkpoints. Nothing is written unless every graph agrees with torch."""
    settings = read_settings(source_directory)
    paths = [source_directory / f"{name}.safetensors" for name in _NETWORK_NAMES]
    # An int8 file that is already there would otherwise be left over from other weights.
    quantize = quantize or any(output_directory.glob(get_onnx_file_name("*", "int8")))
    try:
        checkpoints = {path.stem: load_checkpoint(path) for path in paths if path.exists()}
        if not checkpoints and "base" not in settings:
            names = ", ".join(path.name for path in paths)
            raise DataError(f"{source_directory} contains none of {names}")
        manifest = _build_manifest(source_directory, settings, checkpoints, quantize=quantize)
    except (TypeError, ValueError) as error:
        raise DataError(f"{source_directory / SETTINGS_FILE_NAME}: {error}") from error
    files: dict[str, bytes] = {}
    for name, checkpoint in checkpoints.items():
        try:
            graphs = _export_graphs(checkpoint, quantize=quantize)
        except ParityError as error:
            raise ParityError(f"{source_directory / name}.safetensors: {error}") from error
        files |= {get_onnx_file_name(name, precision): graph for precision, graph in graphs.items()}
    checksums = {name: zlib.crc32(contents) for name, contents in files.items()}
    files[MANIFEST_FILE_NAME] = replace(manifest, crc32=checksums).to_json()
    for name, contents in files.items():
        write_atomically(output_directory / name, contents)
    return [output_directory / name for name in files]


def _export_graphs(checkpoint: Checkpoint, *, quantize: bool) -> dict[str, bytes]:
    """Return the serialized graph of each precision."""
    sample_input = make_sample_inputs(checkpoint)[0]
    landmark_count = len(parse_markup(checkpoint.stage.get("markup")))
    model, tensor_names = convert_to_onnx(checkpoint.network, landmark_count, sample_input)
    models = {"fp32": model}
    if quantize:
        ranges = {tensor_names[module]: limits for module, limits in checkpoint.ranges.items()}
        models["int8"] = quantize_model(model, ranges, sample_input)
    graphs = {
        precision: store_weights_as_fp16(model).SerializeToString()
        for precision, model in models.items()
    }
    for precision, graph in graphs.items():
        check_parity(graph, checkpoint, precision)
    return graphs


def _build_manifest(
    source_directory: Path,
    settings: dict[str, Any],
    checkpoints: dict[str, Checkpoint],
    *,
    quantize: bool,
) -> Manifest:
    paths = [source_directory / f"{name}.json" for name in _FITTED_TABLES]
    fitted_files = {path.stem: json.loads(path.read_bytes()) for path in paths if path.exists()}
    values = fitted_files | {
        key: settings[key] for key in ("base", "looks_again") if key in settings
    }
    changes: dict[str, Any] = {}
    for name, checkpoint in checkpoints.items():
        overrides = settings.get(name, {}) | ({} if quantize else {"auto": "fp32"})
        changes[name] = _build_network_config(checkpoint, overrides)
        if markup := checkpoint.stage.get("markup"):
            changes["markup"] = parse_markup(markup)
    for name in _OVERRIDE_KEYS.keys() - checkpoints.keys():
        overrides = settings.get(name, {}).items()
        changes[f"{name}_overrides"] = {
            key: value for key, value in overrides if key in _OVERRIDE_KEYS[name]
        } or None
    if "lam" in checkpoints:
        is_scored = any(entry.stage["network"].get("scored") for entry in checkpoints.values())
        changes["score"], changes["judge"] = resolve_score_config(
            settings, has_detector=DETECTOR in checkpoints, is_scored=is_scored
        )
    manifest = replace(Manifest.from_dict(values), **changes)
    terms = collect_model_terms(manifest, checkpoints.values(), settings, fitted_files)
    if any(checkpoint.stage.get("commercial") for checkpoint in checkpoints.values()):
        check_commercial_use(terms)
    return replace(manifest, terms=terms)


def resolve_score_config(
    settings: dict[str, Any], *, has_detector: bool, is_scored: bool
) -> tuple[ScoreConfig, str | None]:
    """Return the score's weights, and the bundled model whose FNM verifies candidates, if any.

    A model with its own detector gets no such verifier, so that it runs no bundled weights.
    """
    defaults = read_settings(MODELS / DETECTOR)
    table = settings.get("score") or defaults["score" if has_detector else "judged_score"]
    score = parse_config(ScoreConfig, table)
    needs_verifier = score.fnm and not (has_detector or is_scored)
    return score, defaults["judge"] if needs_verifier else None


def _build_network_config(
    checkpoint: Checkpoint, overrides: dict[str, Any]
) -> DetectorConfig | PredictorConfig:
    network, stage = checkpoint.network, checkpoint.stage
    config: DetectorConfig | PredictorConfig
    if checkpoint.template is None:
        config = DetectorConfig(network.stride, network.multiple)  # type: ignore[arg-type]
    else:
        landmark_count = len(parse_markup(stage.get("markup")))
        config = PredictorConfig(
            stage["network"]["size"],
            stage["max_halvings"],
            checkpoint.template[:landmark_count],
            has_irises=len(checkpoint.template) > landmark_count,
            passes=_infer_pass_count(stage),
        )
    return parse_config(type(config), vars(config) | overrides)


def _infer_pass_count(stage: dict[str, Any]) -> int:
    """Return FNM's default `passes`. It can refine only if it was also trained on aligned crops.

    The detector's box suits iBUG's points. Five points fill under half of it, so with another
    markup the first pass only finds the face's size.
    """
    if {jitter.get("on_box", False) for jitter in stage["jitter"]} != {True, False}:
        return 1
    markup = parse_markup(stage.get("markup"))
    return 2 if markup == IBUG68 or markup.ibug68 else 3
