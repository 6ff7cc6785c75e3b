"""The arguments and output that the fitting commands share."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.io.files import write_atomically
from facealign_sdk.model.loader import load_model
from training.datasets.labels import DataError


def run_fitting_command(
    name: str,
    fit: Callable[..., Any],
    *,
    table: str | None = None,
    add_arguments: Callable[[argparse.ArgumentParser], Any] | None = None,
) -> None:
    """Run `python -m training.NAME`. It prints the TOML `table`, or else writes JSON to `--out`.

    `fit` takes the model, the data root, and by keyword the options of `add_arguments`.
    """
    parser = argparse.ArgumentParser(f"python -m training.{name}", description=fit.__doc__)
    parser.add_argument("model", help="a bundled model or an exported model directory")
    parser.add_argument("--data", type=Path, required=True, help="the root of the data sets")
    if table is None:
        parser.add_argument(
            "--out", type=Path, required=True, help=f"{name}.json, beside model.toml"
        )
    if add_arguments:
        add_arguments(parser)
    options = vars(parser.parse_args())
    output_path = options.pop("out", None)
    try:
        values = fit(load_model(options.pop("model")), options.pop("data"), **options)
        if table is None:
            write_atomically(output_path, f"{json.dumps(values, separators=(',', ':'))}\n".encode())
        else:
            print(
                f"[{table}]", *(f"{key} = {value:.3f}" for key, value in values.items()), sep="\n"
            )
    except (DataError, FaceAlignError, OSError) as error:
        sys.exit(f"error: {error}")
