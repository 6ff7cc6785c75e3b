"""Writes to the standard streams: JSON lines and the progress bar."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson

from facealign_sdk.cli.signals import defer_signals
from facealign_sdk.face import Face

type JsonRecord = dict[str, Any]

_DECIMAL_COUNT = 3
_ROUNDING_SCALE = np.float64(10**_DECIMAL_COUNT)  # promotes float32 arrays
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
_ARRAY_FIELDS = "landmarks", "box", "confidence", "depth", "irises"


def print_record(record: JsonRecord) -> None:
    """Print `record` as one complete line."""
    # orjson formats floats ten times faster, but cannot escape a name that is not ASCII or UTF-8.
    escaped_strings = {
        key: orjson.Fragment(json.dumps(value))
        for key, value in record.items()
        if isinstance(value, str)
    }
    line = orjson.dumps(record | escaped_strings, option=_JSON_OPTIONS).decode()
    try:
        with defer_signals():
            sys.stdout.write(line)
            sys.stdout.flush()
    except (OSError, KeyboardInterrupt):
        # Otherwise the interpreter's last flush would fail or block again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def serialize_face(face: Face) -> JsonRecord:
    """Return `Face.to_dict` with its measurements rounded, which halves the length of a line."""
    values = face.to_dict()
    for name in _ARRAY_FIELDS:
        if (array := getattr(face, name)) is not None:
            values[name] = (np.rint(array * _ROUNDING_SCALE) / _ROUNDING_SCALE).tolist()
    if gaze := values["gaze"]:
        values["gaze"] = {name: round(angle, _DECIMAL_COUNT) for name, angle in gaze.items()}
    if eye_openness := values["eye_openness"]:
        values["eye_openness"] = [round(value, _DECIMAL_COUNT) for value in eye_openness]
    if mouth_openness := values["mouth_openness"]:
        values["mouth_openness"] = round(mouth_openness, _DECIMAL_COUNT)
    return values


def show_progress[Item](items: Iterable[Item], total: int | None, unit: str) -> Iterable[Item]:
    """Return `items`, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm  # slow to import

    tqdm.monitor_interval = 0  # no thread, since a batch forks its workers
    return tqdm(items, total=total, unit=unit, delay=0.3, miniters=1)
