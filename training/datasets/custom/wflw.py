"""WFLW's list: a line for each face."""

from collections.abc import Iterator
from pathlib import Path

from training.datasets.custom.image_paths import ImageResolver
from training.datasets.custom.records import LabelRecord, locate_errors, parse_numbers
from training.datasets.readers import read_text

_COORDINATE_COUNT = 2 * 98
_NUMBER_COUNT = _COORDINATE_COUNT + 4 + 6  # a box and six attributes precede the image's name


def read_wflw(path: Path) -> Iterator[LabelRecord]:
    resolver = ImageResolver(path)
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        source_location = f"{path}, line {line_number}"
        *values, name = line.strip().split(maxsplit=_NUMBER_COUNT)
        with locate_errors(source_location):
            if len(values) != _NUMBER_COUNT:
                raise ValueError(
                    f"expected {_NUMBER_COUNT} numbers and an image name, separated by spaces,"
                    f" not {len(values) + 1} fields"
                )
            points = parse_numbers(values[:_COORDINATE_COUNT], 2)
            image_path = resolver.resolve(name)
        yield LabelRecord(source_location, image_path, points)
