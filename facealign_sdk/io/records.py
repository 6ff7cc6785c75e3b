"""Provenance records: the inputs that produced a group of output files, and the files' digests.

A record is a JSON file in the hidden `.records` directory beside the files that it lists.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

RECORD_DIRECTORY_NAME = ".records"
CROP_KIND = "crop"
_FINGERPRINT_BYTE_COUNT = 1 << 20
_STREAM_PREFIX = "stream:"

type Source = Path | str
"""A file or directory; or, as a `str`, the name of an input that is neither, such as a URL."""


def compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_record_path(base_path: Path, kind: str) -> Path:
    return base_path.parent / RECORD_DIRECTORY_NAME / f"{base_path.name}.{kind}.json"


def encode_source(source: Source, directory: Path) -> str:
    """Return `source` as a record in `directory` stores it.

    A path is relative, so it survives a move of the whole tree. A URL is hashed, since it may
    contain a password.
    """
    if isinstance(source, str):
        return _STREAM_PREFIX + hashlib.sha256(os.fsencode(source)).hexdigest()
    try:
        return os.path.relpath(source.resolve(), directory.resolve())
    except ValueError:  # on another Windows drive
        return str(source.resolve())


def compute_fingerprint(sources: Sequence[Source]) -> str | None:
    """Return the size and a digest of the first MiB if `sources` is one regular file."""
    match sources:
        case [Path() as path] if os.path.isfile(path):
            with suppress(OSError), path.open("rb") as file:
                digest = hashlib.sha256(file.read(_FINGERPRINT_BYTE_COUNT)).hexdigest()
                return f"{path.stat().st_size}:{digest}"
    return None


@dataclass(frozen=True)
class Record:
    sources: list[str] = field(default_factory=list)
    """The inputs, from `encode_source`."""
    fingerprint: str | None = None
    """From `compute_fingerprint`. It identifies an input that has moved."""
    digests: dict[str, str] = field(default_factory=dict)
    """Each output's file name, and the SHA-256 of its contents when it was written."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the command needs to resume."""

    def to_json(self) -> bytes:
        return json.dumps({"version": 2, **vars(self)}).encode()

    @classmethod
    def from_json(cls, contents: bytes) -> Self:
        values = json.loads(contents)
        if values["version"] != 2:
            raise ValueError(f"unknown record version {values['version']}")
        sources = [os.fspath(source) for source in values["sources"]]
        return cls(sources, values["fingerprint"], {**values["digests"]}, {**values["details"]})


def get_version_1_path(base_path: Path) -> Path:
    return base_path.parent / RECORD_DIRECTORY_NAME / f"{base_path.name}.json"


def load_record(base_path: Path, kind: str, sources: Sequence[Source] = ()) -> Record:
    """Load a group's record. One that is missing or damaged is empty, so it protects every file."""
    errors = OSError, ValueError, LookupError, TypeError
    with suppress(*errors):
        return Record.from_json(get_record_path(base_path, kind).read_bytes())
    if kind == CROP_KIND:
        with suppress(*errors):
            return _migrate_version_1(base_path, sources)
    return Record()


def _migrate_version_1(base_path: Path, sources: Sequence[Source]) -> Record:
    """Convert a record of `facealign crop` 0.1, which has sizes and times but no digests."""
    record_path = get_version_1_path(base_path)
    details = json.loads(record_path.read_bytes())
    source = encode_source(Path(details.pop("source")), base_path.parent)
    record_time = record_path.stat().st_mtime_ns
    digests = {}
    for entry in details["crops"]:
        path = base_path.with_name(entry["crop"])
        # The record was written after its crops, so a newer crop has been edited.
        is_unedited = path.is_file() and path.stat().st_mtime_ns <= record_time
        digests[path.name] = compute_digest(path) if is_unedited else ""
    statuses = [path.stat() for path in sources if isinstance(path, Path)]
    is_same_file = [[status.st_size, status.st_mtime_ns] for status in statuses] == [
        details["file"]
    ]
    fingerprint = compute_fingerprint(sources) if is_same_file else None
    return Record([source], fingerprint, digests, details)


def list_recorded_names(directory: Path, kind: str) -> set[str]:
    """Return the names of the files in `directory` that its records list as outputs of `kind`."""
    names: set[str] = set()
    for path in directory.glob(f"{RECORD_DIRECTORY_NAME}/*.json"):
        base_name = path.name.removesuffix(".json").removesuffix(f".{kind}")
        names.update(load_record(directory / base_name, kind).digests)
    return names
