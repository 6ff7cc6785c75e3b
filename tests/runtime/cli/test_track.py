from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facealign_sdk import Tracker
from facealign_sdk.io.video import VideoReader
from tests.runtime.cli.commands import read_tree, run_command, run_subprocess
from tests.runtime.io.media import DATA_DIRECTORY, write_video
from tests.runtime.io.servers import serve_http


@pytest.fixture(scope="module")
def video_contents(tmp_path_factory, sample_image):
    images = [np.roll(sample_image, step, 1) for step in range(40)]
    return write_video(
        tmp_path_factory.mktemp("video") / "in.avi", images, codec="mpeg4"
    ).read_bytes()


@pytest.fixture(autouse=True)
def create_video(isolate_command, video_contents):
    Path("in.avi").write_bytes(video_contents)


def test_track_prints_and_draws_each_frame():
    for _ in range(2):
        status, records, _ = run_command("track", "in.avi", "--draw", "out/drawn.mp4")
        assert status == 0
    assert [record["time"] for record in records] == pytest.approx(np.arange(40) / 25)
    assert [face["track_id"] for record in records for face in record["faces"]] == [0] * 40
    with VideoReader("out/drawn.mp4") as reader:
        frames = list(reader)
    x, y = np.rint(records[-1]["faces"][0]["landmarks"][30]).astype(int)
    red, green, _ = frames[39].image[y, x].astype(int)
    assert green > red


def test_track_adds_events_to_frame_lines(face, monkeypatch):
    open_face = replace(face, track_id=0)
    landmarks = face.landmarks.copy()
    for upper_index, lower_index in face.markup.lids:
        landmarks[upper_index] = landmarks[lower_index]
    closed_face = replace(open_face, landmarks=landmarks)
    faces = iter([open_face] * 4 + [closed_face] * 3 + [open_face] * 3 + [closed_face] * 30)
    monkeypatch.setattr(Tracker, "update", lambda *_: [next(faces)])
    records = run_command("track", "in.avi", "--events").records
    assert [record["frame"] for record in records] == list(range(40))
    assert {record["frame"]: record["events"] for record in records if record["events"]} == {
        7: [{"kind": "blink", "track_id": 0, "start": 0.16, "end": 0.28}],
        39: [{"kind": "eyes_closed", "track_id": 0, "start": 0.4, "end": 1.56}],
    }


def test_track_applies_rotation_tag(face):
    result = run_command("track", DATA_DIRECTORY / "astronaut-sideways.mp4")
    np.testing.assert_allclose(result.records[0]["faces"][0]["box"], face.box, atol=3)


def test_track_reads_url(tmp_path):
    with serve_http(tmp_path) as address:
        result = run_command("track", f"http://{address}/in.avi")
    assert (result.status, len(result.records)) == (0, 40)


def test_track_keeps_unrelated_file_and_input():
    Path("holiday.mp4").write_text("unrelated")
    expected = read_tree()
    assert run_command("track", "in.avi", "--draw", "holiday.mp4")[:2] == (2, [])
    assert run_command("track", "in.avi", "--draw", "in.avi", "--overwrite")[:2] == (2, [])
    assert read_tree() == expected
    assert run_command("track", "in.avi", "--draw", "holiday.mp4", "--overwrite").status == 0


def test_track_leaves_no_file_when_disk_is_full():
    expected = read_tree()
    result = run_subprocess("track", "in.avi", "--draw", "out.mp4", ulimit="-f 16")
    assert result.status == 2
    assert result.stderr == "facealign: error: cannot write out.mp4: File too large\n"
    assert read_tree() == expected


def test_track_reports_truncated_file_after_its_frames(video_contents):
    Path("in.avi").write_bytes(video_contents[: len(video_contents) // 2])
    status, records, stderr = run_command("track", "in.avi", "--draw", "out.mp4")
    assert (status, list(Path().iterdir())) == (2, [Path("in.avi")])
    assert 0 < len(records) < 40
    assert "truncated" in stderr
