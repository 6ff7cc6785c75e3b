"""The CSV and `.pts` formats of `facealign detect`."""

import csv
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from facealign_sdk.cli.output import JsonRecord
from facealign_sdk.face import Face
from facealign_sdk.io.files import translate_write_errors
from facealign_sdk.io.outputs import OutputFile

_ANGLE_NAMES = "yaw", "pitch", "roll"


def encode_pts(face: Face) -> bytes:
    """Return the landmarks in iBUG's format, whose coordinates start at 1."""
    rows = "".join(f"{x + 1:.3f} {y + 1:.3f}\n" for x, y in face.landmarks.tolist())
    return f"version: 1\nn_points: {len(face.landmarks)}\n{{\n{rows}}}\n".encode()


class CsvWriter:
    """Writes a row for each face to a temporary file, which `commit` moves to its final path."""

    def __init__(self, output: OutputFile, landmark_count: int) -> None:
        self._output = output
        self._columns = [
            *("source", "width", "height", "face", "score", "box_x1", "box_y1", "box_x2", "box_y2"),
            *_ANGLE_NAMES,
            *(f"{axis}{index}" for index in range(landmark_count) for axis in "xy"),
            "error",
        ]
        with translate_write_errors(output.path):
            self._file = output.temporary_path.open(
                "w", encoding="utf-8", errors="backslashreplace", newline=""
            )
            csv.writer(self._file).writerow(self._columns)
        self._writer = csv.writer(self._file, quoting=csv.QUOTE_STRINGS)

    def write(self, record: JsonRecord) -> None:
        """Add the rows of one image's record: one for each face, or one if it has none."""
        with translate_write_errors(self._output.path):
            self._writer.writerows(self._build_rows(record))

    def _build_rows(self, record: JsonRecord) -> Iterator[list[Any]]:
        # After "./", a spreadsheet reads no name as a formula, a number or a date.
        source = os.path.join(os.curdir, record["source"])
        image_cells = [source, record.get("width"), record.get("height")]
        error = record.get("error")
        for index, face in enumerate(record.get("faces", ())):
            angles = (face["pose"] and face["pose"][name] for name in _ANGLE_NAMES)
            coordinates = (value for point in face["landmarks"] for value in point)
            yield [*image_cells, index, face["score"], *face["box"], *angles, *coordinates, error]
        if not record.get("faces"):
            yield [*image_cells, *[None] * (len(self._columns) - len(image_cells) - 1), error]

    def commit(self) -> None:
        with translate_write_errors(self._output.path):
            self._file.close()
        self._output.commit()

    def close(self) -> None:
        """Discard the rows, unless they are committed."""
        with suppress(OSError):
            self._file.close()
        self._output.discard()
