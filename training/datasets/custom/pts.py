"""A directory of iBUG `.pts` files, each beside its image."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from facealign_sdk.io.images import IMAGE_SUFFIXES
from training.datasets.custom.image_paths import normalize_name, select_only_image
from training.datasets.custom.records import LabelRecord, locate_errors
from training.datasets.readers import read_pts

_UNLABELED_COORDINATE = -1


def _list_files(directory: Path, visited_directories: set[Path]) -> Iterator[Path]:
    """Yield the files that are not hidden, following each symbolic link once."""
    if (real_directory := directory.resolve()) in visited_directories:
        return
    visited_directories.add(real_directory)
    for path in sorted(directory.iterdir()):
        if not path.name.startswith("."):
            yield from _list_files(path, visited_directories) if path.is_dir() else [path]


def _is_image(path: Path) -> bool:
    """Include formats that the SDK cannot read, so that their labels match no other image."""
    media_type = mimetypes.guess_type(path)[0] or ""
    return path.suffix.lower() in IMAGE_SUFFIXES or media_type.startswith("image/")


def _find_image(pts_path: Path, images: Mapping[tuple[Path, str], list[Path]]) -> Path:
    """Match `x.pts`, `x.jpg.pts`, the SDK's `x.jpg.0.pts`, or `x_1.pts` with `x.jpg`."""
    stem = pts_path.stem
    for name in (stem, re.sub(r"\.\d+$", "", stem), re.sub(r"(\.\w+\.|_)\d+$", "", stem)):
        if paths := images.get((pts_path.parent, normalize_name(name))):
            readable_paths = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
            if not readable_paths:
                raise ValueError(f"the SDK cannot read the format of {paths[0]}")
            exact_paths = [path for path in readable_paths if name in {path.name, path.stem}]
            return select_only_image(exact_paths or readable_paths, name)
    raise ValueError(f"the image {pts_path.with_suffix('.*')} is missing")


def read_pts_directory(directory: Path) -> Iterator[LabelRecord]:
    paths = list(_list_files(directory, set()))
    images = defaultdict(list)
    for path in filter(_is_image, paths):
        for name in (path.name, path.stem):
            images[path.parent, normalize_name(name)].append(path)
    pts_paths = [path for path in paths if path.suffix.lower() == ".pts"]
    if not pts_paths:
        raise ValueError("no .pts file; for another format, name its .json, .xml or .txt file")
    for path in pts_paths:
        points = read_pts(path)
        points[(points == _UNLABELED_COORDINATE).all(1)] = np.nan
        with locate_errors(path):
            image_path = _find_image(path, images)
        yield LabelRecord(str(path), image_path, points - 1)
