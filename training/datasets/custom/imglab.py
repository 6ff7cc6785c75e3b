"""The XML of dlib's imglab."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from training.datasets.custom.image_paths import ImageResolver
from training.datasets.custom.records import (
    CoordinateFrame,
    LabelRecord,
    locate_errors,
    parse_numbers,
    parse_size,
)
from training.datasets.labels import DataError
from training.datasets.readers import read_text

_PART_NOT_PRESENT = np.float32(0x7FFFFFFF)  # dlib's OBJECT_PART_NOT_PRESENT
_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}
# The browser-based ImgLab names its repository in the data set's <comment>.
_WEB_TOOL_SIGNATURE = "NaturalIntelligence/imglab"


class _Box(NamedTuple):
    line_number: int
    image_attributes: dict[str, str]
    is_ignored: bool
    parts: dict[str, tuple[str, str]]


class _Parser:
    """Collects the boxes, with the line numbers that ElementTree would discard."""

    def __init__(self, path: Path) -> None:
        self.boxes: list[_Box] = []
        self.text_fragments: list[str] = []
        self._path = path
        self._open_elements: list[tuple[str, dict[str, str]]] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = lambda _: self._open_elements.pop()
        self._parser.CharacterDataHandler = self.text_fragments.append

    def parse(self) -> None:
        data = self._path.read_bytes()
        # An editor that adds a byte order mark leaves imglab's ISO-8859-1 declaration in place.
        document = data if json.detect_encoding(data) == "utf-8" else read_text(self._path)
        try:
            self._parser.Parse(document, True)
        except (expat.ExpatError, LookupError) as error:
            raise DataError(f"{self._path}: {error}") from error

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        line_number = self._parser.CurrentLineNumber
        parent_tag, parent_attributes = self._open_elements[-1] if self._open_elements else ("", {})
        self._open_elements.append((tag, attributes))
        with locate_errors(f"{self._path}, line {line_number}"):
            if not parent_tag and tag != "dataset":
                raise ValueError(
                    f"the root element is <{tag}>, not imglab's <dataset>;"
                    " from CVAT, export as COCO Keypoints"
                )
            if (parent_tag, tag) == ("image", "box"):
                flag = attributes.get("ignore", "0").strip().lower()
                if flag not in _BOOLEANS:
                    raise ValueError(f"ignore must be one of {', '.join(_BOOLEANS)}, not {flag!r}")
                self.boxes.append(_Box(line_number, parent_attributes, _BOOLEANS[flag], {}))
            elif tag == "part":
                if parent_tag != "box" or not self.boxes:
                    raise ValueError("a <part> must be within the <box> of an <image>")
                parts = self.boxes[-1].parts
                if (name := attributes["name"]) in parts:
                    raise ValueError(f"the box has two parts named {name!r}")
                parts[name] = attributes["x"], attributes["y"]


def _resolve_image(resolver: ImageResolver, name: str) -> Path:
    """On Linux and macOS, imglab writes UTF-8 names under its ISO-8859-1 declaration."""
    with suppress(UnicodeError):
        name = name.encode("latin-1").decode()
    return resolver.resolve(name)


def read_imglab(path: Path) -> Iterator[LabelRecord]:
    """Read each box that has parts. The box with the most parts defines the part names."""
    parser = _Parser(path)
    parser.parse()
    boxes = [box for box in parser.boxes if box.parts and not box.is_ignored]
    if not boxes:
        return
    reference_box = max(boxes, key=lambda box: len(box.parts))
    names = sorted(reference_box.parts)
    if all(map(str.isdecimal, names)):
        names.sort(key=int)
    # dlib's image loaders ignore the EXIF orientation, and browsers apply it.
    is_from_browser = _WEB_TOOL_SIGNATURE in "".join(parser.text_fragments)
    frame = CoordinateFrame.UPRIGHT if is_from_browser else CoordinateFrame.STORED
    resolver = ImageResolver(path)
    for line_number, image, _, parts in boxes:
        source_location = f"{path}, line {line_number}"
        with locate_errors(source_location):
            if unknown_names := sorted(parts.keys() - reference_box.parts.keys()):
                raise ValueError(
                    f"the box has the parts {unknown_names}, which the box on line"
                    f" {reference_box.line_number} lacks; one box must have every part"
                )
            if is_from_browser and len(parts) < len(names):
                raise ValueError(
                    f"the box has {len(parts)} of {len(names)} parts; the browser-based ImgLab"
                    " numbers them consecutively, so the missing ones are unknown"
                )
            points = parse_numbers([parts.get(name, (_PART_NOT_PRESENT,) * 2) for name in names], 2)
            points[(points == _PART_NOT_PRESENT).all(1)] = np.nan
            image_path = _resolve_image(resolver, image["file"])
            size = parse_size(image.get("width"), image.get("height"))
        yield LabelRecord(source_location, image_path, points, frame=frame, declared_size=size)
