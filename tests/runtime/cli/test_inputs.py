from pathlib import Path, PureWindowsPath

import pytest

from facealign_sdk import FaceAlignError
from facealign_sdk.cli.inputs import (
    OutputDirectory,
    find_common_root,
    find_inputs,
    get_relative_path,
)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([r"C:\data\a\x.jpg", r"c:\Data\b\x.jpg"], [r"a\x.jpg", r"b\x.jpg"]),
        ([r"C:\a\x.jpg", r"D:\a\x.jpg"], [r"C\a\x.jpg", r"D\a\x.jpg"]),
        ([r"C:\x.jpg", r"\\server\share\x.jpg"], [r"C\x.jpg", r"server\share\x.jpg"]),
    ],
)
def test_relative_paths_are_distinct_across_windows_drives(names, expected):
    paths = [PureWindowsPath(name) for name in names]
    root = find_common_root([path.parent for path in paths])
    assert [str(get_relative_path(path, root)) for path in paths] == expected


def test_find_inputs_lists_each_file_once_despite_link_cycle():
    Path("in").mkdir()
    Path("in/x.jpg").touch()
    Path("in/loop").symlink_to(".")
    assert find_inputs([Path("in"), Path("in/x.jpg")]) == [Path("in/x.jpg")]


def test_output_directory_rejects_file_as_parent():
    Path("file").touch()
    with pytest.raises(FaceAlignError, match="file is not a directory"):
        OutputDirectory(Path("file/out"), "crop", [Path()])
