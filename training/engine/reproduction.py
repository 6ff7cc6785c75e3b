"""The commands that lead from the data to every model in `models/`, and their execution."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tomlkit

from facealign_sdk.io.files import write_atomically
from training.config import MODELS
from training.datasets.labels import DataError

TIERS = "default", "fast", "accurate"
RECIPE_NAMES = *TIERS, "detector", "paper", "resnet", "hourglass", "sdm", "lbf"


class Step(NamedTuple):
    name: str
    arguments: Sequence[str | Path]
    """Of `python -m`."""
    settings_table: tuple[Path, str] | None = None
    """The `model.toml` and the table in it that the command's printed table replaces."""
    stale_tables: Sequence[tuple[Path, str]] = ()
    """The tables that are removed before the command runs."""

    def format_command(self) -> str:
        command = shlex.join(["python", "-m", *map(str, self.arguments)])
        if self.settings_table is None:
            return command
        path, table_name = self.settings_table
        return f"{command}  # into [{table_name}] of {path}"


def list_steps(
    data_root: Path, runs_directory: Path, mediapipe_python: Path, trainer_flags: Sequence[str]
) -> list[Step]:
    data = "--data", data_root
    export = "export", "--quantize"

    def train(recipe: str, network_name: str | None = None) -> Step:
        runs = "--runs", runs_directory
        only = ["--only", network_name] if network_name else []
        name = "-".join(filter(None, ("train", recipe, network_name)))
        return Step(name, ["training", recipe, *data, *runs, *only, *trainer_flags])

    def fit_table(command: str, model: str, target: str, table_name: str, *flags: str) -> Step:
        settings_table = MODELS / target / "model.toml", table_name
        arguments: list[str | Path] = [f"training.{command}", model, *data, *flags]
        return Step(f"{command}-{model}", arguments, settings_table)

    def fit_file(command: str, model: str, target: str) -> Step:
        output = "--out", MODELS / target / f"{command}.json"
        return Step(f"{command}-{model}", (f"training.{command}", model, *data, *output))

    labeling = "training.labelling", runs_directory / "labeller", "--mediapipe", mediapipe_python
    mesh_labeling = "training.mesh_labelling", *data
    # `training.confidence` fits a model that was exported without a calibration.
    calibrations = [(MODELS / tier / "model.toml", "confidence") for tier in TIERS]
    return [
        train("labeller"),
        Step("export-labeller", (*export, MODELS / "labeller", "--out", runs_directory)),
        Step("label", (*labeling, *data)),
        train("teacher"),
        Step("teach", ("training.teaching", MODELS / "teacher/lam.safetensors", *data)),
        *map(train, RECIPE_NAMES),
        Step("label-mesh", (*mesh_labeling, "--mediapipe", mediapipe_python)),
        train("mesh", "detector"),
        Step("mine-mesh", (*mesh_labeling, "--detector", MODELS / "mesh/detector.safetensors")),
        train("mesh", "fnm"),
        train("mesh", "lam"),
        Step("export-networks", export, stale_tables=calibrations),
        fit_table("scoring", "fast", "fast", "score", "--gate-loss", "4"),
        *(fit_table("scoring", name, name, "score") for name in ("default", "accurate", "mesh")),
        fit_table("scoring", "paper", "detector", "judged_score"),
        *(fit_table("confidence", tier, tier, "confidence") for tier in TIERS),
        fit_file("pose", "default", "default"),
        fit_file("pose", "mesh", "mesh"),
        fit_file("remap", "default", "projected-3d"),
        Step("export-tables", export),
        fit_file("pose", "projected-3d", "projected-3d"),
        Step("export-final", export),
    ]


def replace_table(path: Path, table_name: str, printed_table: str) -> None:
    """Replace the values of one table in a TOML file, and keep the file's comments."""
    document = tomlkit.parse(path.read_text(encoding="utf-8"))
    (values,) = tomlkit.parse(printed_table).unwrap().values()
    table = document.setdefault(table_name, tomlkit.table())
    for key in table.keys() - values.keys():
        del table[key]
    table.update(values)
    write_atomically(path, tomlkit.dumps(document).encode())


def remove_table(path: Path, table_name: str) -> None:
    document = tomlkit.parse(path.read_text(encoding="utf-8"))
    document.pop(table_name, None)
    write_atomically(path, tomlkit.dumps(document).encode())


def run_steps(steps: Sequence[Step], progress_directory: Path) -> None:
    """Run the steps in order, from the first that has no marker file in `progress_directory`."""
    markers = [progress_directory / f"{step.name}.done" for step in steps]
    first_index = next((n for n, marker in enumerate(markers) if not marker.exists()), len(steps))
    for marker in markers[first_index:]:
        marker.unlink(missing_ok=True)
    for step, marker in zip(steps[first_index:], markers[first_index:], strict=True):
        print(f"[{step.name}] {step.format_command()}", flush=True)
        for path, table_name in step.stale_tables:
            remove_table(path, table_name)
        result = subprocess.run(
            [sys.executable, "-m", *step.arguments],
            stdout=subprocess.PIPE if step.settings_table else None,
            text=True,
            check=False,
        )
        if result.returncode:
            raise DataError(f"the step {step.name} exited with status {result.returncode}")
        if step.settings_table:
            replace_table(*step.settings_table, result.stdout)
        write_atomically(marker, b"")
