import csv
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facealign_sdk import Face, read_image
from tests.runtime.cli.commands import read_tree, run_command, run_subprocess, save_image
from tests.runtime.io.media import DATA_DIRECTORY

IMAGE_NAMES = ["in/a/x.jpg", "in/a/x.png", "in/b/X.JPG", "in/b/x.jpg"]


@pytest.fixture(autouse=True)
def create_images(isolate_command, sample_image):
    for name in IMAGE_NAMES:
        save_image(sample_image, name)
    Path("in/notes.txt").write_text("not an image")
    Path("in/a/._x.jpg").write_text("AppleDouble")


def get_sources(result):
    return [record["source"] for record in result.records]


@pytest.mark.parametrize("worker_count", [1, 2])
def test_detect_prints_images_in_order_past_bad_files(face, worker_count):
    Path("in/a/broken.jpg").touch()
    os.mkfifo("in/a/pipe.jpg")
    status, (error_record, *records), stderr = run_command("detect", "in", "-j", worker_count)
    assert (status, stderr, error_record.keys()) == (1, "", {"source", "error"})
    assert [(record["source"], record["width"], record["height"]) for record in records] == [
        (name, 400, 300) for name in IMAGE_NAMES
    ]
    actual = Face.from_dict(records[1]["faces"][0])
    np.testing.assert_allclose(actual.landmarks, face.landmarks, atol=1e-3)


def test_detect_survives_heic_with_damaged_exif():
    contents = (DATA_DIRECTORY / "astronaut-sideways.heic").read_bytes()
    Path("in/a/damaged.heic").write_bytes(contents.replace(b"Exif", b"E\xeaif"))
    assert get_sources(run_command("detect", "in")) == ["in/a/damaged.heic", *IMAGE_NAMES]


def test_detect_reports_image_that_exceeds_memory():
    Image.new("L", (15_000, 15_000)).save("in/a/huge.jpg", quality=10)
    result = run_subprocess("detect", "in/a", "--draw", "out", ulimit="-v 1200000")
    assert result.status == 1
    assert "out of memory" in result.records[0]["error"]
    assert [len(record["faces"]) for record in result.records[1:]] == [1, 1]


def test_detect_escapes_names_that_are_not_ascii():
    names = ["é.png", os.fsdecode(b"\xff.png")]
    for name in names:
        Path("in/a/x.png").copy(name)
    assert get_sources(run_subprocess("detect", *names, "--pts", "out")) == names


def test_detect_writes_outputs_that_mirror_inputs(face):
    assert run_command("detect", "in", "--draw", "out", "--pts", "out").status == 0
    assert sorted(map(str, Path("out").glob("*/[xX]*"))) == [
        name.replace("in", "out") + suffix
        for name in IMAGE_NAMES
        for suffix in (".0.pts", ".drawn.png")
    ]
    landmarks = np.loadtxt("out/a/x.png.0.pts", skiprows=3, comments="}") - 1
    np.testing.assert_allclose(landmarks, face.landmarks, atol=1e-3)
    assert (read_image("out/a/x.png.drawn.png") != read_image("in/a/x.png")).any()


@pytest.mark.parametrize("directory", ["in", "in/b"])
def test_detect_skips_only_own_outputs_when_repeated(directory):
    arguments = "detect", "in", "--draw", directory, "--pts", directory, "--csv", "faces.csv"
    first_result = run_command(*arguments)
    assert (first_result.status, get_sources(first_result)) == (0, IMAGE_NAMES)
    expected = read_tree()
    assert run_command(*arguments) == first_result
    assert read_tree() == expected


@pytest.mark.parametrize(
    "arguments", [["typo"], ["in", "-j", "0"], ["in", "--min-score", "2"], ["in/notes.txt"]]
)
def test_detect_changes_no_file_when_no_image_is_read(arguments):
    Path("old.csv").write_text("previous results")
    expected = read_tree()
    outputs = "--csv", "old.csv", "--draw", "drawn", "--pts", "points", "--overwrite"
    assert run_command("detect", *arguments, *outputs).status != 0
    assert read_tree() == expected


@pytest.mark.parametrize(("option", "status"), [("--pts", 1), ("--draw", 1), ("--csv", 2)])
def test_detect_keeps_outputs_of_another_input(sample_image, option, status):
    save_image(sample_image[:, ::-1], "in/b/x.jpg")
    run_command("detect", "in/a/x.jpg", option, "out.csv")
    expected = read_tree()
    assert run_command("detect", "in/b/x.jpg", option, "out.csv").status == status
    assert read_tree() == expected
    assert run_command("detect", "in/b/x.jpg", option, "out.csv", "--overwrite").status == 0
    assert read_tree() != expected


def test_detect_keeps_edited_pts_file():
    run_command("detect", "in/a", "--pts", "out")
    Path("out/x.jpg.0.pts").write_text("corrected")
    status, records, _ = run_command("detect", "in/a", "--pts", "out")
    assert (status, Path("out/x.jpg.0.pts").read_text()) == (1, "corrected")
    assert "edited" in records[0]["error"]
    assert "error" not in records[1]


def test_detect_needs_overwrite_for_unrecorded_drawing(sample_image):
    """Release 0.1 wrote no records for `detect`."""
    save_image(sample_image, "in/a/x.jpg.drawn.png")
    arguments = "detect", "in/a", "--draw", "in/a"
    result = run_command(*arguments)
    assert (result.status, get_sources(result)) == (1, IMAGE_NAMES[:2])
    assert run_command(*arguments, "--overwrite").status == 0
    assert run_command(*arguments).status == 0


def test_detect_removes_stale_pts_file(sample_image):
    save_image(np.hstack((sample_image, sample_image)), "x.jpg")
    run_command("detect", "x.jpg", "--pts", "out")
    assert Path("out/x.jpg.1.pts").exists()
    save_image(sample_image, "x.jpg")
    run_command("detect", "x.jpg", "--pts", "out")
    assert list(Path("out").glob("*.pts")) == [Path("out/x.jpg.0.pts")]


def test_detect_never_overwrites_input():
    Path("out").mkdir()
    Path("out/x.png.0.pts").hardlink_to("in/a/x.jpg")
    expected = Path("in/a/x.jpg").read_bytes()
    result = run_command("detect", "in/a", "--pts", "out", "--overwrite")
    assert "is an input" in result.records[1]["error"]
    assert run_command("detect", "--overwrite", "--csv", "in/a/x.jpg", "in/a/x.png").status == 2
    assert Path("in/a/x.jpg").read_bytes() == expected


def test_csv_keeps_names_as_text(face):
    Path("in/a/x.png").copy("=1+1.png")
    run_command("detect", "=1+1.png", "@missing.png", "--csv", "faces.csv")
    face_row, error_row = csv.DictReader(Path("faces.csv").read_text().splitlines())
    assert (face_row["source"], error_row["source"]) == ("./=1+1.png", "./@missing.png")
    assert float(face_row["y67"]) == pytest.approx(face.landmarks[67, 1], abs=1e-3)
    assert error_row["error"].startswith("cannot read")


def test_csv_is_absent_when_disk_is_full():
    expected = read_tree()
    result = run_subprocess("detect", "in", "--csv", "faces.csv", ulimit="-f 2")
    assert (result.status, result.stderr) == (
        2,
        "facealign: error: cannot write faces.csv: File too large\n",
    )
    assert read_tree() == expected
