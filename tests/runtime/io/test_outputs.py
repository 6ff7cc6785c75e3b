import os
import resource
from pathlib import Path

import pytest

from facealign_sdk import FaceAlignError
from facealign_sdk.io.outputs import OutputFile, OutputGroup
from facealign_sdk.io.records import list_recorded_names

FIRST_SOURCE = Path("first/x.jpg")
SECOND_SOURCE = Path("second/x.jpg")
OUTPUT_PATH = Path("out/result.txt")


@pytest.fixture(autouse=True)
def create_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in (FIRST_SOURCE, SECOND_SOURCE):
        source.parent.mkdir()
        source.write_text(str(source))


def write_group(source, contents, **options):
    files = {Path(f"out/x.jpg.{index}.pts"): data for index, data in enumerate(contents)}
    OutputGroup(Path("out/x.jpg"), "pts", [source], **options).write(files)


def read_group():
    return [path.read_bytes() for path in sorted(Path("out").glob("*.pts"))]


def test_group_replaces_own_files_and_removes_stale_ones():
    write_group(FIRST_SOURCE, [b"a", b"b"])
    FIRST_SOURCE.write_text("modified")
    write_group(FIRST_SOURCE, [b"c"])
    assert read_group() == [b"c"]
    assert list_recorded_names(Path("out"), "pts") == {"x.jpg.0.pts"}
    assert list_recorded_names(Path("out"), "crop") == set()


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("contents", [[], [b"b"]])
def test_group_keeps_files_of_another_input(is_moved, contents):
    write_group(FIRST_SOURCE, [b"a"])
    if is_moved:
        Path("first").rename("archive")
    with pytest.raises(FaceAlignError, match=r"another input.*--overwrite"):
        write_group(SECOND_SOURCE, contents)
    assert read_group() == [b"a"]
    write_group(SECOND_SOURCE, contents, overwrite=True)
    assert read_group() == contents


def test_group_recognizes_moved_input():
    write_group(FIRST_SOURCE, [b"a"])
    Path("first").rename("archive")
    write_group(Path("archive/x.jpg"), [b"b"])
    assert read_group() == [b"b"]


def test_group_writes_nothing_if_one_file_is_edited():
    write_group(FIRST_SOURCE, [b"a", b"b"])
    Path("out/x.jpg.1.pts").write_bytes(b"B")
    with pytest.raises(FaceAlignError, match="edited"):
        write_group(FIRST_SOURCE, [b"c", b"d"])
    assert read_group() == [b"a", b"B"]
    assert not list(Path().rglob("*.partial"))


def test_group_keeps_edited_stale_file():
    write_group(FIRST_SOURCE, [b"a", b"b"])
    Path("out/x.jpg.1.pts").write_bytes(b"B")
    write_group(FIRST_SOURCE, [b"c"])
    assert read_group() == [b"c", b"B"]


@pytest.mark.parametrize("record", [b"", b"[]", b"null", b'{"version": 2}', b"\xff\x00"])
def test_group_adopts_only_identical_files_when_record_is_damaged(record):
    write_group(FIRST_SOURCE, [b"a"])
    Path("out/.records/x.jpg.pts.json").write_bytes(record)
    with pytest.raises(FaceAlignError, match="not a recorded output"):
        write_group(FIRST_SOURCE, [b"b"])
    write_group(FIRST_SOURCE, [b"a"])
    write_group(FIRST_SOURCE, [b"b"])
    assert read_group() == [b"b"]


def test_group_keeps_previous_files_when_write_fails():
    write_group(FIRST_SOURCE, [b"a", b"b"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(FaceAlignError, match=r"x\.jpg\.1\.pts: File too large"):
            write_group(FIRST_SOURCE, [b"c", bytes(2 << 20)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_group() == [b"a", b"b"]
    assert not list(Path().rglob("*.partial"))


def test_file_creates_nothing_before_commit():
    output = OutputFile(OUTPUT_PATH, [FIRST_SOURCE])
    output.temporary_path.write_text("incomplete")
    output.discard()
    assert sorted(os.listdir()) == ["first", "second"]


def test_file_keeps_file_created_before_commit():
    output = OutputFile(OUTPUT_PATH, [FIRST_SOURCE])
    OUTPUT_PATH.parent.mkdir()
    OUTPUT_PATH.write_text("unrelated")
    with pytest.raises(FaceAlignError, match="not a recorded output"):
        output.write(b"result")
    assert OUTPUT_PATH.read_text() == "unrelated"


def test_file_rejects_input_and_directory_despite_overwrite():
    Path("link.jpg").hardlink_to(FIRST_SOURCE)
    with pytest.raises(FaceAlignError, match="is an input"):
        OutputFile(Path("link.jpg"), [FIRST_SOURCE], overwrite=True)
    with pytest.raises(FaceAlignError, match="not a regular file"):
        OutputFile(Path("second"), [FIRST_SOURCE], overwrite=True)


def test_file_allows_added_sources_but_not_removed_ones():
    OutputFile(OUTPUT_PATH, [FIRST_SOURCE]).write(b"one")
    OutputFile(OUTPUT_PATH, [FIRST_SOURCE, SECOND_SOURCE]).write(b"two")
    with pytest.raises(FaceAlignError, match="another input"):
        OutputFile(OUTPUT_PATH, [SECOND_SOURCE])


def test_file_keeps_permissions():
    OutputFile(OUTPUT_PATH, [FIRST_SOURCE]).write(b"a")
    OUTPUT_PATH.chmod(0o600)
    OutputFile(OUTPUT_PATH, [FIRST_SOURCE]).write(b"b")
    assert OUTPUT_PATH.stat().st_mode & 0o777 == 0o600


def test_record_omits_url_credentials():
    for contents in (b"a", b"b"):
        OutputFile(OUTPUT_PATH, ["rtsp://user:secret@127.0.0.1/stream"]).write(contents)
    assert "secret" not in Path("out/.records/result.txt.file.json").read_text()
