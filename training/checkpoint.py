"""Checkpoints: one safetensors file per network, whose metadata holds all that export needs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.terms import Terms, make_unrecorded_terms, parse_terms, serialize_terms
from training.config import MODELS as MODELS
from training.datasets.labels import DataError
from training.networks import build_network

FORMAT_VERSION = 2  # format 1 has no `terms`
_MAX_FP32_ELEMENT_COUNT = 10_000  # a larger tensor is stored as fp16


def read_metadata(path: Path) -> dict[str, Any]:
    """Return the fields of a stored `Checkpoint` other than `network`."""
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads(file.metadata()["facealign"])
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise DataError(f"{path} is not a readable checkpoint: {error}") from error
    if (version := metadata.pop("format")) not in range(1, FORMAT_VERSION + 1):
        raise DataError(f"{path} has format {version}; this release reads 1 to {FORMAT_VERSION}")
    unrecorded = make_unrecorded_terms(f"the data behind {path.absolute().parent.name}/{path.stem}")
    return metadata | {"terms": parse_terms(metadata.get("terms", ())) or unrecorded}


def read_terms(path: Path) -> Terms:
    """Return `Checkpoint.terms` without loading the network."""
    terms: Terms = read_metadata(path)["terms"]
    return terms


@dataclass(frozen=True)
class Checkpoint:
    network: nn.Module
    stage: dict[str, Any]
    """The last stage's `TrainingConfig` as JSON values, with the network's `point_count`."""
    template: list[list[float]] | None
    """(N, 2) mean shape in crop pixels; None for a detector."""
    ranges: dict[str, list[float]]
    """The minimum and maximum output of each layer, by module name, for int8 quantization."""
    report: dict[str, Any]
    """The last stage's step count, duration, device and validation metrics."""
    terms: Terms = ()
    """Of all that the weights derive from. Without a record, a checkpoint is not cleared."""

    def save(self, path: Path) -> None:
        fields = {key: value for key, value in vars(self).items() if key != "network"}
        fields["terms"] = serialize_terms(self.terms)
        tensors = {
            key: (value.half() if value.numel() > _MAX_FP32_ELEMENT_COUNT else value)
            .cpu()
            .contiguous()
            for key, value in self.network.state_dict().items()
        }
        metadata = {"facealign": json.dumps({"format": FORMAT_VERSION, **fields})}
        write_atomically(path, save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Load a checkpoint, with its network in evaluation mode."""
        metadata = read_metadata(path)
        template = metadata["template"] and np.array(metadata["template"], np.float32)
        network = build_network(metadata["stage"]["network"], template)
        network.load_state_dict(load_file(path))
        return cls(network.eval(), **metadata)
