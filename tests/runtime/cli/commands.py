"""Runs the `facealign` command for the tests."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from facealign_sdk.cli import main

COMMAND = [sys.executable, "-m", "facealign_sdk"]
# With one BLAS thread, the address space does not depend on the number of cores.
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3]), "OMP_NUM_THREADS": "1"}


class CommandResult(NamedTuple):
    status: int
    records: list[dict]
    stderr: str


def parse_records(text):
    return [json.loads(line) for line in text.splitlines()]


def run_command(*arguments):
    """Run in this process, which saves the imports."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        status = main([str(argument) for argument in arguments])
    return CommandResult(status, parse_records(stdout.getvalue()), stderr.getvalue())


def run_subprocess(*arguments, ulimit=None):
    """Run in a new process, optionally under the options of the shell's `ulimit`."""
    prefix = ["sh", "-c", f'ulimit {ulimit}; exec "$@"', "sh"] if ulimit else []
    process = subprocess.run(
        [*prefix, *COMMAND, *arguments],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
        check=False,
    )
    assert "Traceback" not in process.stderr
    return CommandResult(process.returncode, parse_records(process.stdout), process.stderr)


def save_image(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)
    return Path(path)


def read_tree():
    """Return every path under the working directory, with a file's contents."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
