"""The file from which an interrupted run resumes."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.terms import Terms, make_unrecorded_terms, parse_terms, serialize_terms
from training.config import TrainingConfig, parse_config
from training.datasets.labels import DataError
from training.engine.optimizer import Optimizer

type State = dict[str, Any]


def save_state(
    path: Path,
    config: TrainingConfig,
    network: nn.Module,
    optimizer: Optimizer,
    completed_steps: int,
    seconds: float,
    terms: Terms,
) -> None:
    state = {
        "stage": config.to_dict(),
        "step": completed_steps,
        "seconds": seconds,
        "terms": serialize_terms(terms),
        "network": network.state_dict(),
        "optimiser": optimizer.state_dict(),
    }
    torch.save(state, buffer := io.BytesIO())
    write_atomically(path, buffer.getvalue())


def load_state(path: Path, config: TrainingConfig) -> tuple[TrainingConfig, State | None]:
    """Return the config with which to continue, and the saved state if there is one.

    A run whose `network` came from `start_from` keeps its layers if that checkpoint has changed.
    """
    if not path.exists():
        return config, None
    state = torch.load(path, "cpu")
    if config.inherits_network:
        config = replace(config, network=state["stage"]["network"])
    if parse_config(state["stage"]) != config:
        raise DataError(f"{path} belongs to another recipe: delete it to start again")
    state["terms"] = parse_terms(state.get("terms", ())) or make_unrecorded_terms(
        f"the data behind {path.name}"
    )
    return config, state
