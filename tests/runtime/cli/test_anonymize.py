import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from facealign_sdk import read_image
from facealign_sdk.cli import main
from facealign_sdk.io.video import VideoReader

HEAD = np.s_[45:170, 175:275]
SECRET = "48.8577+002.2950"


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch, sample_image):
    """`inputs/photo.jpg` is stored sideways, with a location, a comment and a second image."""
    monkeypatch.chdir(tmp_path)
    Path("inputs/nested").mkdir(parents=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: SECRET}
    image = Image.fromarray(np.rot90(sample_image))
    image.save(
        "inputs/photo.jpg", "MPO", exif=exif, comment=SECRET, save_all=True, append_images=[image]
    )


def write_clip(path, image, occluded_indices=()):
    """Write 10 frames with a location and an audio track."""
    with av.open(path, "w") as container:
        container.metadata["location"] = f"+{SECRET}/"
        video = container.add_stream("libx264", 25, width=400, height=300)
        audio = container.add_stream("aac", 16_000, layout="mono")
        for index in range(10):
            frame = image // 255 + 200 if index in occluded_indices else image
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        tone = np.sin(np.arange(6400, dtype=np.float32) / 5)[None] / 2
        audio_frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        audio_frame.sample_rate = 16_000
        container.mux([*video.encode(), *audio.encode(audio_frame), *audio.encode()])


def read_audio_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def test_anonymize_covers_photo_and_drops_metadata(capsys):
    assert main(["anonymize", "inputs/photo.jpg", "--out", "safe.jpg", "--method", "fill"]) == 0
    assert json.loads(capsys.readouterr().out)["output"] == "safe.jpg"
    assert read_image("safe.jpg")[HEAD].max() < 10
    assert SECRET.encode() in Path("inputs/photo.jpg").read_bytes()
    assert SECRET.encode() not in Path("safe.jpg").read_bytes()
    with Image.open("safe.jpg") as image:
        assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (400, 300), {})


def test_anonymize_bridges_video_gaps_and_keeps_sound(sample_image, capsys):
    write_clip("clip.mp4", sample_image, occluded_indices={0, 4, 5, 9})
    assert main(["anonymize", "clip.mp4", "--out", "safe.mp4", "--method", "fill"]) == 0
    assert json.loads(capsys.readouterr().out)["covered_frame_count"] == 10
    with VideoReader("safe.mp4") as reader:
        assert [image[HEAD].max() < 20 for image, _ in reader] == [True] * 10
    assert read_audio_packets("safe.mp4") == read_audio_packets("clip.mp4") != []
    with av.open("clip.mp4") as source, av.open("safe.mp4") as output:
        assert "location" in source.metadata
        assert "location" not in output.metadata


def test_anonymize_mirrors_directory_and_reports_unreadable_file(sample_image, capsys):
    write_clip("inputs/nested/clip.ts", sample_image)
    Image.fromarray(sample_image).save("inputs/nested/scan.tif")
    Path("inputs/damaged.png").write_bytes(b"not an image")
    for _ in range(2):  # the second run must skip the outputs of the first
        assert main(["anonymize", "inputs", "--out", "inputs/safe"]) == 1
        records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert "damaged.png" in records[0]["error"]
        assert [Path(record["output"]) for record in records[1:]] == [
            Path("inputs/safe", name)
            for name in ("nested/clip.ts.mp4", "nested/scan.tif.png", "photo.jpg")
        ]
    assert not Path("inputs/safe/damaged.png").exists()


@pytest.mark.parametrize("output", ["inputs/photo.jpg", "inputs"])
def test_anonymize_never_overwrites_input(output, capsys):
    contents = Path("inputs/photo.jpg").read_bytes()
    assert main(["anonymize", "inputs/photo.jpg", "--out", output, "--overwrite"]) != 0
    assert "is an input" in "".join(capsys.readouterr())
    assert Path("inputs/photo.jpg").read_bytes() == contents


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("inputs", "safe.jpg", "must be one file"),
        ("inputs/photo.jpg", "safe.mp4", "must end in .jpg"),
        ("inputs/photo.jpg", "unrelated.png", "--overwrite"),
    ],
)
def test_anonymize_rejects_unsuitable_output(source, output, message, capsys):
    Path("unrelated.png").write_bytes(b"unrelated")
    assert main(["anonymize", source, "--out", output]) == 2
    assert message in capsys.readouterr().err
    assert Path("unrelated.png").read_bytes() == b"unrelated"
