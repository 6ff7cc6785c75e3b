"""Resolves the image names in a label file, which may come from another operating system."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath


def normalize_name(name: str) -> str:
    """Fold case, which Windows ignores, and accents, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", name).casefold()


def select_only_image(paths: Sequence[Path], name: str) -> Path:
    """Return the one distinct file in `paths`, which are the candidates for `name`."""
    distinct_paths = list({path.resolve(): path for path in reversed(paths)}.values())
    if len(distinct_paths) > 1:
        candidates = " and ".join(sorted(map(str, distinct_paths)))
        raise ValueError(f"the image {name} is ambiguous: it matches {candidates}")
    return distinct_paths[0]


def _index_directory(directory: Path) -> dict[str, list[Path]]:
    paths_by_name = defaultdict(list)
    for path in directory.iterdir() if directory.is_dir() else ():
        paths_by_name[normalize_name(path.name)].append(path)
    return paths_by_name


class ImageResolver:
    """Finds images relative to a label file, to `images/` beside it, or to `extra_directories`."""

    def __init__(self, labels_path: Path, extra_directories: Sequence[Path] = ()) -> None:
        self._directories = [labels_path.parent / "images", labels_path.parent, *extra_directories]
        self._index_directory = cache(_index_directory)
        self._names_by_relocated_path: dict[Path, str] = {}

    def resolve(self, name: str) -> Path:
        """Return the file that `name` refers to.

        Raises:
            ValueError: No file matches, or several do.
        """
        name = name.replace("\\", "/")
        if paths := self._find_files(PurePosixPath(name)):
            return select_only_image(paths, name)
        # A path that leaves the data set is valid only on the machine that exported it.
        is_external = PureWindowsPath(name).anchor or name.startswith("../")
        if is_external and (paths := self._find_files(PurePosixPath(PurePosixPath(name).name))):
            path = select_only_image(paths, name)
            if (other_name := self._names_by_relocated_path.setdefault(path, name)) != name:
                raise ValueError(f"the image {path} is ambiguous: {other_name} or {name}")
            return path
        directories = ", ".join(map(str, self._directories))
        raise ValueError(f"the image {name} is missing (searched {directories})")

    def _find_files(self, relative_path: PurePosixPath) -> list[Path]:
        paths = self._directories
        for part in relative_path.parts:
            paths = [child for parent in paths for child in self._find_children(parent, part)]
        return [path for path in paths if path.is_file()]

    def _find_children(self, directory: Path, name: str) -> list[Path]:
        if (directory / name).exists():
            return [directory / name]
        return self._index_directory(directory).get(normalize_name(name), [])
