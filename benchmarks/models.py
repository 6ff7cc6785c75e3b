"""Loads a model by name, including one that is not in the wheel."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from facealign_sdk.geometry import FloatArray, ImageArray
from facealign_sdk.model.loader import Model, Network, list_bundled_models, load_model
from facealign_sdk.model.manifest import PredictorConfig
from facealign_sdk.model.session import SessionFactory

if TYPE_CHECKING:
    from training.checkpoint import Checkpoint


class _TorchSession:
    """Runs a checkpoint that has no ONNX form, behind the interface of an ONNX Runtime session."""

    def __init__(self, checkpoint: "Checkpoint") -> None:
        self._network = checkpoint.network.requires_grad_(False)

    def get_outputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name="points")]

    def run(self, _names: list[str], inputs: dict[str, ImageArray]) -> list[FloatArray]:
        import torch

        return [self._network(torch.from_numpy(inputs["image"])[None])["points"][0].numpy()]


def load_torch_network(checkpoint: "Checkpoint", path: Path) -> Network[PredictorConfig]:
    assert checkpoint.template is not None
    stage = checkpoint.stage
    config = PredictorConfig(stage["network"]["size"], stage["max_halvings"], checkpoint.template)
    return Network(config, _TorchSession(checkpoint), path)


@contextmanager
def open_model(model: str, precision: str = "auto") -> Iterator[Model]:
    """Load a bundled model, an exported model directory, or a source directory in `models/`."""
    factory = SessionFactory(precision)
    if model in list_bundled_models() or Path(model).is_dir():
        yield load_model(model, factory)
        return
    # These are slow to import, since they need torch.
    from export.model_directory import export_model, read_settings
    from training.checkpoint import MODELS, Checkpoint
    from training.networks.cascades import Cascade

    source = MODELS / model
    if (lam := source / "lam.safetensors").exists() and isinstance(
        (checkpoint := Checkpoint.load(lam)).network, Cascade
    ):
        base = load_model(read_settings(source).get("base", "default"), factory)
        yield replace(base, lam=load_torch_network(checkpoint, lam))
        return
    with tempfile.TemporaryDirectory() as directory:
        export_model(source, Path(directory), quantize=precision == "int8")
        yield load_model(directory, factory)
