"""Atomic file writes: a file appears complete under its final name, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facealign_sdk.errors import FaceAlignError


def make_temporary_path(path: Path) -> Path:
    """Return an unused hidden path on the file system of `path`. Nothing is created."""
    directory = next(parent for parent in path.absolute().parents if os.path.isdir(parent))
    return directory / f".{os.urandom(8).hex()}.partial"


def move_file(temporary_path: Path, path: Path) -> None:
    """Rename `temporary_path` to `path`, keeping the permissions of a file that it replaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # `path` is new, or the file system has no permissions
        shutil.copymode(path, temporary_path)
    temporary_path.replace(path)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path`, replacing any file. Commands use `io.outputs`, which checks first."""
    temporary_path = make_temporary_path(path)
    try:
        temporary_path.write_bytes(data)
        move_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` of the block as a `FaceAlignError` that names `path` and the cause."""
    try:
        yield
    except OSError as error:
        raise FaceAlignError(f"cannot write {path}: {error.strerror or error}") from error


def get_file_id(path: Path) -> tuple[int, int] | None:
    """Return the device and inode, which all names of a file share, or None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
