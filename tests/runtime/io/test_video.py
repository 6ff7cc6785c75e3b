import base64
import resource
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from facealign_sdk import FaceAlignError
from facealign_sdk.io.outputs import OutputFile
from facealign_sdk.io.video import OUTPUT_FORMATS, VideoReader, VideoWriter
from tests.runtime.io.media import TONE_FREQUENCY, write_video
from tests.runtime.io.servers import serve_http, serve_rtsp

FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}
FAST_START = {"movflags": "faststart"}
IRREGULAR_TIMESTAMPS = [0, 0.04, 0.041, 0.2, 0.24, 0.9, 0.94, 0.98]

PLAY_SCRIPT = """async (data) => {
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const video = document.createElement("video");
  video.muted = true;
  video.playbackRate = video.defaultPlaybackRate = 4;
  video.src = URL.createObjectURL(new Blob([bytes]));
  await new Promise((resolve, reject) => {
    video.onended = resolve;
    video.onerror = () => reject(video.error.message);
    video.play();
  });
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(video, 0, 0, 1, 1);
  return {
    size: [video.videoWidth, video.videoHeight],
    duration: video.duration,
    audioByteCount: video.webkitAudioDecodedByteCount,
    color: [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)],
  };
}"""
RECORD_SCRIPT = """async () => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 48});
  const context = canvas.getContext("2d");
  setInterval(() => context.fillRect(Math.random() * 64, Math.random() * 48, 2, 2), 40);
  const recorder = new MediaRecorder(canvas.captureStream(), {mimeType: "video/webm;codecs=vp8"});
  const chunks = [];
  recorder.ondataavailable = (event) => chunks.push(event.data);
  await new Promise((resolve) => { recorder.onstart = resolve; recorder.start(100); });
  await new Promise((resolve) => setTimeout(resolve, 1500));
  await new Promise((resolve) => { recorder.onstop = resolve; recorder.stop(); });
  return [...new Uint8Array(await new Blob(chunks).arrayBuffer())];
}"""


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def images(sample_image):
    return [np.roll(sample_image[80:176, 160:288], step, 1) for step in range(50)]


@pytest.fixture(scope="module")
def page():
    if (executable := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable).new_page()


def read_frames(source):
    with VideoReader(source) as reader:
        return list(reader)


def read_timestamps(source):
    return [frame.timestamp for frame in read_frames(source)]


def copy_video(source, target):
    with (
        VideoReader(source) as reader,
        VideoWriter(OutputFile(Path(target), [reader.source]), reader) as writer,
    ):
        for image, timestamp in reader:
            writer.write(image, timestamp)
    return Path(target)


def measure_audio(path):
    """Return the audio's start and end in seconds from the first frame, and its frequency."""
    with av.open(Path(path)) as container:
        stream = container.streams.video[0]
        origin = float(stream.start_time * stream.time_base)
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    duration = len(samples) / frames[0].sample_rate
    start = frames[0].time - origin
    return start, start + duration, np.abs(np.fft.rfft(samples)).argmax() / duration


def play_video(page, path):
    return page.evaluate(PLAY_SCRIPT, base64.b64encode(Path(path).read_bytes()).decode())


def test_reader_gives_rgb_and_real_timestamps(images):
    frames = read_frames(write_video("in.mkv", images[:8], IRREGULAR_TIMESTAMPS))
    assert [frame.timestamp for frame in frames] == pytest.approx(IRREGULAR_TIMESTAMPS)
    assert np.abs(frames[5].image.astype(int) - images[5]).mean() < 4


def test_reader_follows_edit_list(images):
    # Negative timestamps become an edit list, as with `ffmpeg -ss 1.2 -c copy`.
    timestamps = np.arange(50) / 25 - 1.2
    path = write_video("in.mp4", images, timestamps, audio_codec="aac", audio_span=(-1.2, 0.8))
    frames = read_frames(path)
    assert [frame.timestamp for frame in frames] == pytest.approx(np.arange(20) / 25)
    assert np.abs(frames[0].image.astype(int) - images[30]).mean() < 4
    for target in ("out.mp4", "out.mkv"):
        assert len(read_frames(copy_video(path, target))) == 20
        assert measure_audio(target)[:2] == pytest.approx((0, 0.8), abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"), [("in.mkv", None), ("in.ts", None), ("in.mp4", FRAGMENTED)]
)
def test_reader_accepts_longer_audio(images, name, options):
    write_video(name, images, audio_codec="aac", audio_span=(0, 3), options=options)
    assert read_timestamps(name) == pytest.approx(np.arange(50) / 25)


def test_reader_continues_timestamps_in_joined_streams(images):
    Path("joined.ts").write_bytes(write_video("in.ts", images).read_bytes() * 2)
    assert read_timestamps("joined.ts") == pytest.approx(np.arange(100) / 25)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_reader_applies_display_matrix(images, degrees, is_mirrored):
    write_video("in.mp4", images[:2], display_rotation=(degrees, is_mirrored))
    expected = np.rot90(images[0], degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert np.abs(read_frames("in.mp4")[0].image.astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", {"options": FAST_START}),
        ("in.mp4", {"options": FRAGMENTED}),
        ("in.mkv", {"audio_codec": "aac"}),
        ("in.avi", {"codec": "mpeg4"}),
    ],
)
def test_reader_reports_truncation_after_readable_frames(name, options):
    images = np.random.default_rng(0).integers(256, size=(50, 32, 32, 3), dtype=np.uint8)
    contents = write_video(name, images, **options).read_bytes()
    Path(name).write_bytes(contents[: len(contents) * 3 // 5])
    frames = []
    with VideoReader(name) as reader, pytest.raises(FaceAlignError, match="truncated"):
        frames.extend(reader)
    assert 0 < len(frames) < 50


def test_reader_rejects_missing_or_empty_file():
    with pytest.raises(FaceAlignError, match="no such file"):
        VideoReader("missing.mp4")
    Path("empty.mp4").touch()
    with pytest.raises(FaceAlignError, match="empty"):
        VideoReader("empty.mp4")


@pytest.mark.parametrize("name", ["0", "pipe:0.mkv", "frame%d.mkv"])
def test_reader_treats_existing_name_as_file(images, name):
    write_video("in.mkv", images[:3]).rename(name)
    assert len(read_frames(name)) == 3


def test_reader_reads_http_url(images, tmp_path):
    write_video("in.mp4", images, options=FAST_START)
    with serve_http(tmp_path) as address:
        assert len(read_frames(f"http://{address}/in.mp4")) == 50
        with pytest.raises(FaceAlignError, match="404") as error:
            VideoReader(f"http://user:secret@{address}/missing.mp4?token=secret")
    assert "secret" not in str(error.value)


def test_reader_reads_rtsp_url(images):
    with serve_rtsp(write_video("in.h264", images, b_frame_count=0)) as address:
        copy_video(f"rtsp://{address}/camera", "out.mp4")
    assert read_timestamps("out.mp4") == pytest.approx(np.arange(50) / 25)


class FakeCamera:
    def __init__(self, images):
        self._images = iter(images)

    def isOpened(self):  # noqa: N802
        return True

    def get(self, _):
        return 0

    def read(self):
        image = next(self._images, None)
        return (False, None) if image is None else (True, image[..., ::-1].copy())

    def release(self):
        pass


def test_writer_keeps_recording_when_camera_stops(images, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: FakeCamera(images[:index]))
    with pytest.raises(FaceAlignError, match="camera 5 stopped after 5 frames"):
        copy_video("5", "out.mp4")
    frames = read_frames("out.mp4")
    assert len(frames) == 5
    assert np.abs(frames[0].image.astype(int) - images[0]).mean() < 6


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_writer_keeps_irregular_timestamps(images, suffix):
    copy_video(write_video("in.mkv", images[:8], IRREGULAR_TIMESTAMPS), f"out{suffix}")
    assert read_timestamps(f"out{suffix}") == pytest.approx(IRREGULAR_TIMESTAMPS)


@pytest.mark.parametrize("audio_codec", ["aac", "pcm_s16le"])
@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_writer_keeps_audio_in_sync(images, suffix, audio_codec):
    start = 0 if suffix == ".avi" else 0.5
    write_video("in.mkv", images[:25], audio_codec=audio_codec, audio_span=(start, 1.5))
    *span, frequency = measure_audio(copy_video("in.mkv", f"out{suffix}"))
    assert span == pytest.approx([start, 1.5], abs=0.06)
    assert frequency == pytest.approx(TONE_FREQUENCY, abs=3)


@pytest.mark.parametrize("size", [(256, 224), (255, 223)])
@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_writer_output_plays_in_chromium(page, suffix, size):
    images = [np.full((size[1], size[0], 3), (220, 140, 60), np.uint8)] * 15
    write_video("in.webm", images, codec="libvpx-vp9", audio_codec="libopus")
    actual = play_video(page, copy_video("in.webm", f"out{suffix}"))
    assert actual["size"] == list(size)
    assert actual["duration"] == pytest.approx(0.6, abs=0.06)
    assert actual["audioByteCount"] > 0
    assert actual["color"] == pytest.approx([220, 140, 60], abs=6)


def test_writer_keeps_duration_of_media_recorder_file(page):
    Path("in.webm").write_bytes(bytes(page.evaluate(RECORD_SCRIPT)))
    timestamps = read_timestamps("in.webm")
    assert timestamps[-1] > 0.8
    assert read_timestamps(copy_video("in.webm", "out.mp4")) == pytest.approx(timestamps, abs=0.005)
    assert play_video(page, "out.mp4")["duration"] == pytest.approx(timestamps[-1], abs=0.2)


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".avi"])
@pytest.mark.parametrize("fraction", [0.1, 0.999])
def test_writer_leaves_no_file_when_disk_is_full(images, suffix, fraction):
    size = copy_video(write_video("in.mkv", images), f"complete/out{suffix}").stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size * fraction), limits[1]))
    try:
        with pytest.raises(FaceAlignError, match=f"cannot write out{suffix}: File too large"):
            copy_video("in.mkv", f"out{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(path.name for path in Path().iterdir()) == ["complete", "in.mkv"]


def test_writer_rejects_unknown_suffix(images):
    with pytest.raises(FaceAlignError, match=r"must end in .*\.webm"):
        copy_video(write_video("in.mkv", images[:2]), "out.txt")
