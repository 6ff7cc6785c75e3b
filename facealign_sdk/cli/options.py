"""The options that the commands share."""

import argparse
from pathlib import Path

from facealign_sdk.aligner import Aligner
from facealign_sdk.model.loader import list_bundled_models
from facealign_sdk.model.session import PRECISIONS


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", default="default", help=f"{', '.join(list_bundled_models())}, or a directory")
    add("--precision", default="auto", choices=("auto", *PRECISIONS))
    add("--threads", type=int, default=1, metavar="N", help="threads for one network (default: 1)")
    add("--min-face-size", type=float, metavar="PIXELS", help="default: by the image's size")
    add("--min-score", type=float, default=0.5, metavar="SCORE", help="0 to 1 (default: 0.5)")
    add("--max-faces", type=int, metavar="N", help="keep the largest faces")
    add("--any-rotation", action="store_true", help="also find sideways and upside-down faces")


def add_input_arguments(
    parser: argparse.ArgumentParser, description: str = "images, or directories of them"
) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help=description)
    add("-j", "--workers", type=int, default=1, metavar="N", help="cores to use (default: 1)")


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that are not the input's own, unedited outputs",
    )


def build_aligner(options: argparse.Namespace) -> Aligner:
    return Aligner(
        options.model,
        options.precision,
        options.threads,
        options.min_face_size,
        options.min_score,
        options.max_faces,
        any_rotation=options.any_rotation,
    )
