"""The rule for every output of every command.

A file appears complete or not at all. It replaces only the unedited output of the same input,
unless `overwrite` is set, and it never replaces an input.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.io.files import (
    get_file_id,
    make_temporary_path,
    move_file,
    translate_write_errors,
)
from facealign_sdk.io.records import (
    CROP_KIND,
    Record,
    Source,
    compute_digest,
    compute_fingerprint,
    encode_source,
    get_record_path,
    get_version_1_path,
    load_record,
)

type FileIds = Collection[tuple[int, int] | None]


class OutputGroup:
    """The files that one input produces in one directory, such as an image's `.pts` files.

    Args:
        base_path: The directory of the files, joined with the start of their names.
        kind: Separates the groups that have one `base_path`, such as "pts" and "crop".
        sources: The inputs that the files are computed from.
        overwrite: Also replace files that are edited, or that `sources` did not produce.
        input_ids: The `get_file_id` of the run's other inputs, which are never replaced.
    """

    def __init__(
        self,
        base_path: Path,
        kind: str,
        sources: Sequence[Source],
        *,
        overwrite: bool = False,
        input_ids: FileIds = (),
    ) -> None:
        self.base_path = base_path
        self._kind = kind
        self._overwrite = overwrite
        self._input_ids = input_ids
        self._source_ids = {get_file_id(path) for path in sources if isinstance(path, Path)}
        self._sources = [encode_source(source, base_path.parent) for source in sources]
        self._fingerprint = compute_fingerprint(sources)
        self._record = load_record(base_path, kind, sources)
        self._owns_record = self._is_same_input(self._record)

    def _is_same_input(self, record: Record) -> bool:
        if set(record.sources) <= set(self._sources):
            return True
        # The input has moved if it has the recorded contents, and the recorded path is gone.
        return (
            self._fingerprint is not None
            and record.fingerprint == self._fingerprint
            and not os.path.exists(self.base_path.parent / record.sources[0])
        )

    def get_details(self) -> dict[str, Any]:
        """Return the `details` of this input's last `write`, or {} if the input has changed."""
        is_current = self._owns_record and self._record.fingerprint == self._fingerprint
        return self._record.details if is_current else {}

    def check(self, path: Path, digest: str | None = None) -> None:
        """Raise `FaceAlignError` unless contents with `digest` may be written to `path`."""
        if not os.path.lexists(path):
            return
        if self._is_input(path):
            raise FaceAlignError(f"will not overwrite {path}, which is an input")
        if not os.path.isfile(path):
            raise FaceAlignError(f"will not overwrite {path}, which is not a regular file")
        if self._overwrite:
            return
        recorded_digest = self._record.digests.get(path.name)
        if recorded_digest is not None and not self._owns_record:
            reason = "is the output of another input"
        elif recorded_digest is None and (digest is None or digest != compute_digest(path)):
            reason = "is not a recorded output of this input"
        elif recorded_digest is not None and compute_digest(path) not in {recorded_digest, digest}:
            reason = "was edited after it was written"
        else:
            return
        raise FaceAlignError(
            f"will not overwrite {path}, which {reason}: choose another path, or pass --overwrite"
        )

    def _is_input(self, path: Path) -> bool:
        file_id = get_file_id(path)
        return file_id is not None and (file_id in self._source_ids or file_id in self._input_ids)

    def write(self, files: Mapping[Path, bytes], details: dict[str, Any] | None = None) -> None:
        """Replace the group with `files`, all or none, and remove its stale files."""
        temporary_paths = {path: make_temporary_path(path) for path in files}
        try:
            for path, contents in files.items():
                with translate_write_errors(path):
                    temporary_paths[path].write_bytes(contents)
            self.commit(temporary_paths, details)
        finally:
            for temporary_path in temporary_paths.values():
                if os.path.exists(temporary_path):
                    temporary_path.unlink()

    def commit(
        self, temporary_paths: Mapping[Path, Path], details: dict[str, Any] | None = None
    ) -> None:
        """Like `write`, given each final path's complete temporary file."""
        record_path = get_record_path(self.base_path, self._kind)
        temporary_record_path = make_temporary_path(record_path)
        with translate_write_errors(next(iter(temporary_paths), record_path)):
            digests = {path.name: compute_digest(temporary_paths[path]) for path in temporary_paths}
            for path in temporary_paths:
                self.check(path, digests[path.name])
            stale_paths, retained_digests = self._find_stale_files(digests.keys())
            record = Record(
                self._sources, self._fingerprint, digests | retained_digests, details or {}
            )
            try:
                # Everything that needs disk space precedes the first replacement.
                temporary_record_path.write_bytes(record.to_json())
                record_path.parent.mkdir(parents=True, exist_ok=True)
                for path, temporary_path in temporary_paths.items():
                    move_file(temporary_path, path)
                for path in stale_paths:
                    path.unlink()
                move_file(temporary_record_path, record_path)
            finally:
                temporary_record_path.unlink(missing_ok=True)
            if self._kind == CROP_KIND:
                get_version_1_path(self.base_path).unlink(missing_ok=True)
        self._record = record
        self._owns_record = True

    def _find_stale_files(self, new_names: Collection[str]) -> tuple[list[Path], dict[str, str]]:
        """Return the recorded files to remove, and the digests of the edited ones, which stay."""
        stale_paths = []
        retained_digests = {}
        for name, digest in self._record.digests.items():
            path = self.base_path.parent / os.path.basename(name)
            if name in new_names or not path.is_file() or self._is_input(path):
                continue
            if not self._owns_record:
                self.check(path)
            if self._overwrite or compute_digest(path) == digest:
                stale_paths.append(path)
            else:
                retained_digests[name] = digest
        return stale_paths, retained_digests


class OutputFile:
    """One output file. The constructor checks that it may be written, and creates nothing.

    Call `write`; or write to `temporary_path`, then call `commit`, and `discard` in any case.

    Args:
        path: The final path.
        sources: The inputs that the file is computed from.
        kind: Names the type of output in its record, for `records.list_recorded_names`.
        overwrite: Also replace a file that is edited, or that `sources` did not produce.
        input_ids: The `get_file_id` of the run's other inputs, which are never replaced.
    """

    def __init__(
        self,
        path: Path,
        sources: Sequence[Source],
        *,
        kind: str = "file",
        overwrite: bool = False,
        input_ids: FileIds = (),
    ) -> None:
        self.path = path
        with translate_write_errors(path):
            self._group = OutputGroup(path, kind, sources, overwrite=overwrite, input_ids=input_ids)
            self._group.check(path)
        self.temporary_path = make_temporary_path(path)

    def write(self, contents: bytes) -> None:
        self._group.write({self.path: contents})

    def commit(self) -> None:
        self._group.commit({self.path: self.temporary_path})

    def discard(self) -> None:
        if os.path.exists(self.temporary_path):
            self.temporary_path.unlink()
