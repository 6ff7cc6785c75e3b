import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from facealign_sdk import read_image
from facealign_sdk.cli.crop import compute_upright_angles
from tests.runtime.cli.commands import read_tree, run_command, save_image
from tests.runtime.io.media import convert_to_display_p3, make_display_p3_profile

CROP_PATH = Path("crops/x.png.0.png")
# The `settings` in a record of release 0.1, with default options.
VERSION_1_SETTINGS = {
    "size": 112,
    "template": "arcface",
    "margin": 0,
    "border": "black",
    "format": "png",
    "max_yaw": None,
    "model": "default",
    "precision": "auto",
    "min_face_size": None,
    "min_score": 0.5,
    "max_faces": None,
    "any_rotation": False,
}


@pytest.fixture(autouse=True)
def create_image(isolate_command, sample_image):
    save_image(sample_image, "in/x.png")


@pytest.fixture
def version_1_crop(create_image, face):
    """A crop and its record, as release 0.1 stored them."""
    save_image(np.zeros((112, 112, 3), np.uint8), CROP_PATH)
    status = Path("in/x.png").stat()
    record = {
        "source": os.path.abspath("in/x.png"),
        "file": [status.st_size, status.st_mtime_ns],
        "settings": VERSION_1_SETTINGS,
        "crops": [
            {"crop": CROP_PATH.name, "matrix": np.eye(2, 3).tolist(), "face": face.to_dict()}
        ],
    }
    Path("crops/.records").mkdir()
    Path("crops/.records/x.png.json").write_text(json.dumps(record))


def test_crop_resumes_and_redoes_what_changed(sample_image):
    save_image(sample_image, "in/y.png")
    result = run_command("crop", "in", "-j", "2")
    first_path, second_path = (Path(record["crop"]) for record in result.records)
    assert (result.status, read_image(first_path).shape) == (0, (112, 112, 3))
    first_path.unlink()
    inode = second_path.stat().st_ino
    assert run_command("crop", "in") == result
    assert first_path.exists()
    assert second_path.stat().st_ino == inode
    run_command("crop", "in", "--size", "64")
    assert read_image(second_path).shape == (64, 64, 3)
    assert run_command("crop", "in", "--max-yaw", "0") == (0, [], "")
    assert not list(Path("crops").glob("*.png"))


def test_crop_keeps_crops_of_moved_image(sample_image):
    run_command("crop", "in")
    Path("in").rename("archive")
    save_image(sample_image[:, ::-1], "other/x.png")
    expected = read_tree()
    status, (record,), _ = run_command("crop", "other")
    assert status == 1
    assert "another input" in record["error"]
    assert read_tree() == expected
    assert run_command("crop", "archive", "--size", "64").status == 0


def test_crop_skips_only_own_outputs(sample_image):
    save_image(sample_image, "crops/own.jpg")
    for _ in range(2):
        result = run_command("crop", ".")
        assert [record["source"] for record in result.records] == ["crops/own.jpg", "in/x.png"]


def test_crop_redoes_image_with_empty_record():
    expected = run_command("crop", "in")
    (record_path,) = Path("crops/.records").iterdir()
    record_path.write_bytes(b"")
    assert run_command("crop", "in") == expected
    assert record_path.stat().st_size > 0


@pytest.mark.usefixtures("version_1_crop")
def test_crop_resumes_and_replaces_version_1_outputs():
    assert [record["crop"] for record in run_command("crop", "in").records] == [str(CROP_PATH)]
    assert not read_image(CROP_PATH).any()
    assert run_command("crop", "in", "--size", "64").status == 0
    assert read_image(CROP_PATH).shape == (64, 64, 3)
    assert os.listdir("crops/.records") == ["x.png.crop.json"]


@pytest.mark.usefixtures("version_1_crop")
def test_crop_does_not_read_version_1_outputs(sample_image):
    save_image(sample_image, CROP_PATH)
    assert [record["source"] for record in run_command("crop", ".").records] == ["in/x.png"]


@pytest.mark.usefixtures("version_1_crop")
def test_crop_keeps_edited_version_1_output():
    os.utime(CROP_PATH, (0, CROP_PATH.stat().st_mtime + 60))
    (record,) = run_command("crop", "in", "--size", "64").records
    assert "edited" in record["error"]


def test_crop_skips_blurred_face_with_min_quality(sample_image):
    save_image(cv2.GaussianBlur(sample_image, (0, 0), 3), "in/y.png")
    assert len(run_command("crop", "in").records) == 2
    (record,) = run_command("crop", "in", "--min-quality", "0.5").records
    assert (record["source"], record["quality"]["score"] > 0.5) == ("in/x.png", True)
    assert list(Path("crops").glob("*.png")) == [CROP_PATH]


def test_crop_converts_color_profile(sample_image):
    profile = make_display_p3_profile()
    save_image(convert_to_display_p3(sample_image), "in/y.png", icc_profile=profile)
    crops = [read_image(record["crop"]) for record in run_command("crop", "in").records]
    assert crops[1].mean((0, 1)) == pytest.approx(crops[0].mean((0, 1)), abs=1)


@given(st.floats(-110, 110), st.floats(-70, 70), st.floats(-180, 180))
def test_upright_angles_ignore_roll(yaw, pitch, roll):
    matrix = np.eye(4, dtype=np.float32)
    matrix[:3, :3] = 50 * Rotation.from_euler("yxz", (yaw, -pitch, roll), degrees=True).as_matrix()
    assert compute_upright_angles(matrix) == pytest.approx((yaw, pitch), abs=0.01)


@pytest.mark.parametrize("option", ["--max-yaw", "--max-pitch"])
def test_pose_filter_keeps_same_faces_at_any_roll(sample_image, face, option):
    angles = {"--max-yaw": abs(face.pose.yaw), "--max-pitch": abs(face.pose.pitch)}
    limit = sum(angles.values()) / 2  # so that swapped angles would give the opposite result
    save_image(cv2.rotate(sample_image, cv2.ROTATE_90_CLOCKWISE), "in/y.png")
    result = run_command("crop", "in", "--any-rotation", option, limit)
    assert (result.status, len(result.records)) == (0, 2 if angles[option] < limit else 0)


@pytest.mark.parametrize(
    "arguments",
    [["--max-pitch", "-1"], ["--max-pitch", "9", "--model", "paper"], ["--min-quality", "50"]],
)
def test_crop_rejects_invalid_option(arguments):
    result = run_command("crop", "in", *arguments)
    assert (result.status, os.listdir()) == (2, ["in"])
    assert arguments[0] in result.stderr
