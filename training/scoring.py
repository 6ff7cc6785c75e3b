"""`python -m training.scoring MODEL --data ROOT`: print the `[score]` table of `model.toml`."""

import argparse
from pathlib import Path

from facealign_sdk.markup import MESH478
from facealign_sdk.model.loader import Model
from facealign_sdk.validation import validate_number
from training.fitting.command import run_fitting_command
from training.fitting.mesh import fit_mesh_score
from training.fitting.scoring import DEFAULT_GATE_LOSS, fit_score


def fit_model_score(model: Model, data_root: Path, gate_loss: float) -> dict[str, float]:
    """Fit the score's weights and gates: a mesh's on COCO, others' on WIDER FACE."""
    validate_number("--gate-loss", gate_loss, 0, 100)
    return (fit_mesh_score if model.markup == MESH478 else fit_score)(model, data_root, gate_loss)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gate-loss",
        type=float,
        default=DEFAULT_GATE_LOSS,
        metavar="PERCENT",
        help="the share of faces that the detector's gate may reject, for speed (%(default)s)",
    )


if __name__ == "__main__":
    run_fitting_command("scoring", fit_model_score, table="score", add_arguments=_add_arguments)
