"""Finds the input files, and maps each to its outputs."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.io.files import get_file_id
from facealign_sdk.io.images import IMAGE_SUFFIXES
from facealign_sdk.io.outputs import OutputFile, OutputGroup
from facealign_sdk.io.records import list_recorded_names


def find_inputs(
    paths: Sequence[Path],
    is_output: Callable[[Path], bool] | None = None,
    suffixes: Collection[str] = IMAGE_SUFFIXES,
) -> list[Path]:
    """Return the files in `paths`, and each directory's files with `suffixes` sorted by path.

    Each file is listed once. Skipped are: hidden names within a directory (macOS writes a
    `._x.jpg` beside each image), pipes and devices that are named like images, and the files for
    which `is_output` is true.
    """
    inputs: dict[str, Path] = {}
    for path in paths:
        for file in sorted(_walk_directory(path, suffixes)) if os.path.isdir(path) else [path]:
            is_special = not os.path.isfile(file) and os.path.exists(file) and not file.is_dir()
            if is_special and file.suffix.lower() in suffixes:
                continue
            if is_output is None or not is_output(file):
                inputs.setdefault(os.path.abspath(file), file)
    if not inputs:
        raise FaceAlignError(f"no images in {', '.join(map(str, paths))}")
    return list(inputs.values())


def _walk_directory(root: Path, suffixes: Collection[str]) -> Iterator[Path]:
    errors: list[OSError] = []
    visited = {root.resolve()}  # symbolic links may form a cycle
    for parent, directory_names, file_names in root.walk(
        on_error=errors.append, follow_symlinks=True
    ):
        unvisited_names = []
        for name in sorted(directory_names):
            if not name.startswith(".") and (real_path := (parent / name).resolve()) not in visited:
                visited.add(real_path)
                unvisited_names.append(name)
        directory_names[:] = unvisited_names
        files = (parent / name for name in file_names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in suffixes)
    yield from (Path(error.filename) for error in errors)  # reading one gives its error line


def find_common_root(directories: Sequence[PurePath]) -> PurePath | None:
    """Return the deepest ancestor of absolute `directories`, or None if their drives differ."""
    candidates = directories[0], *directories[0].parents
    return next(
        (root for root in candidates if all(path.is_relative_to(root) for path in directories)),
        None,
    )


def get_relative_path(path: PurePath, root: PurePath | None) -> PurePath:
    """Return absolute `path` relative to `root`. With no root, its drive becomes a directory."""
    if root is not None:
        return path.relative_to(root)
    drive_parts = path.drive.replace(":", "").replace("?", "").split("\\")
    return type(path)(*drive_parts, *path.parts[1:])


class OutputDirectory:
    """A directory that mirrors the inputs' directories. It is created by the first write.

    Args:
        path: The directory.
        kind: The type of the outputs, for their records.
        input_paths: The files and directories on the command line.
        overwrite: The `--overwrite` option.
    """

    def __init__(
        self, path: Path, kind: str, input_paths: Sequence[Path], *, overwrite: bool = False
    ) -> None:
        existing_path = next(filter(os.path.lexists, (path, *path.absolute().parents)))
        if not os.path.isdir(existing_path):
            raise FaceAlignError(f"cannot write to {path}: {existing_path} is not a directory")
        self.path = path
        self._kind = kind
        self._overwrite = overwrite
        self._input_ids: frozenset[tuple[int, int] | None] = frozenset()
        directories = {path if os.path.isdir(path) else path.parent for path in input_paths}
        self._root = find_common_root([Path(os.path.abspath(path)) for path in directories])

    def make_output_filter(self, suffix: str | None = None) -> Callable[[Path], bool]:
        """Return `is_output` for `find_inputs`.

        It is true for a file in this directory that a record lists, or that ends in `suffix`.
        """
        real_path = self.path.resolve()

        @cache
        def list_outputs(directory: Path) -> set[str] | None:
            is_inside = directory.resolve().is_relative_to(real_path)
            return list_recorded_names(directory, self._kind) if is_inside else None

        def is_output(path: Path) -> bool:
            names = list_outputs(path.parent)
            return names is not None and (path.name in names or path.name.endswith(suffix or ()))

        return is_output

    def protect_inputs(self, inputs: Sequence[Path]) -> None:
        """Never replace any of `inputs`, even with `overwrite`."""
        self._input_ids = frozenset(map(get_file_id, inputs))

    def get_path(self, source: Path, suffix: str = "") -> Path:
        """Return the path that mirrors `source`, with `suffix` appended to its complete name."""
        relative_path = get_relative_path(Path(os.path.abspath(source)), self._root)
        return self.path / f"{relative_path}{suffix}"

    def open_group(self, source: Path) -> OutputGroup:
        """Return the group of the outputs of `source`. Their paths come from `get_path`."""
        return OutputGroup(
            self.get_path(source),
            self._kind,
            [source],
            overwrite=self._overwrite,
            input_ids=self._input_ids,
        )

    def open_file(self, source: Path, path: Path) -> OutputFile:
        """Return the single output of `source`, at a `path` in this directory."""
        return OutputFile(
            path, [source], kind=self._kind, overwrite=self._overwrite, input_ids=self._input_ids
        )
