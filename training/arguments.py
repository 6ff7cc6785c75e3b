"""The command-line options of a training run, and the error handling that the commands share."""

import argparse
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import cv2
import torch

from facealign_sdk.errors import FaceAlignError
from training.config import MODELS, RunOptions
from training.datasets.labels import DataError


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    has_gpu = torch.cuda.is_available()
    parser.add_argument("--data", type=Path, required=True, help="the root of the data sets")
    parser.add_argument("--models", type=Path, default=MODELS, help="the checkpoint directory")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="the directory of resumable state"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--workers", type=int, default=0, help="processes that render with OpenCV")
    parser.add_argument("--minutes", type=float, default=math.inf, help="the limit per network")
    parser.add_argument(
        "--renderer",
        choices=("auto", "torch", "opencv"),
        default="auto",
        help="auto is torch on a GPU whose memory holds the images, and otherwise opencv",
    )
    parser.add_argument(
        "--bf16",
        action=argparse.BooleanOptionalAction,
        default=has_gpu and torch.cuda.is_bf16_supported(including_emulation=False),
        help="train in bf16; the default on a GPU that has it",
    )
    parser.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        default=has_gpu and find_spec("triton") is not None,
        help="use torch.compile, which needs a C++ compiler; the default on a GPU with Triton",
    )


def configure_run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> RunOptions:
    """Set the process-wide options of torch and OpenCV, and return the others."""
    for name in ("minutes", "threads"):
        if not getattr(arguments, name) > 0:
            parser.error(f"--{name} must be above 0, got {getattr(arguments, name)}")
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    if torch.cuda.is_available():
        torch.set_float32_matmul_precision("high")
    cv2.setNumThreads(0)
    return RunOptions(
        data_root=arguments.data,
        models_directory=arguments.models,
        bf16=arguments.bf16,
        compile=arguments.compile,
        renderer=arguments.renderer,
        worker_count=arguments.workers,
        max_minutes=arguments.minutes,
    )


@contextmanager
def exit_on_data_error() -> Iterator[None]:
    """Report bad input as one line, with exit status 1."""
    try:
        yield
    except (DataError, FaceAlignError, OSError) as error:
        raise SystemExit(f"error: {error}") from error
