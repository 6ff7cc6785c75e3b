"""Decodes the frames of a file, a stream or a camera."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import av
import cv2
import numpy as np

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.orientation import Orientation
from facealign_sdk.io.records import Source
from facealign_sdk.io.video.conversion import RgbConverter
from facealign_sdk.io.video.timeline import Timeline

_URL_PATTERN = re.compile(r"([a-z][a-z0-9+]+://)(?:[^/]*@)?([^?]*)", re.IGNORECASE)
_NETWORK_TIMEOUT_SECONDS = 15
_DEFAULT_FRAME_RATE = Fraction(30)
_MAX_FRAME_RATE = 480  # above this, a stream reports its clock rate
_DURATION_TOLERANCE_SECONDS = 0.5


class TimedFrame(NamedTuple):
    image: ImageArray
    """(H, W, 3) RGB, oriented as a player shows it. The caller may modify it."""
    timestamp: float
    """Seconds since the first frame."""


class VideoReader:
    """Iterates once over the `TimedFrame`s of a file, a stream URL or a camera.

    Iteration raises `FaceAlignError` after the last readable frame of a truncated or damaged file.

    Args:
        source: A path, a URL, or a camera's index as decimal digits. An existing path is a file.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.name = os.fspath(source)
        """The source for messages: a URL has no password or query."""
        self.source: Source = self.name
        """The source for `OutputFile`."""
        self.frame_rate = _DEFAULT_FRAME_RATE
        """The nominal rate. Timestamps may be irregular."""
        self.frame_count: int | None = None
        """The container's estimate, for a progress bar."""
        self.is_live = False
        """Whether this is a camera, or a stream with no stated duration."""
        self._camera: cv2.VideoCapture | None = None
        self.container: av.container.InputContainer | None = None
        """None for a camera. Otherwise `stream` is its video stream."""
        self.audio_packets: deque[av.Packet[Any]] | None = None
        """If set, iteration appends the packets of the other streams to it."""
        self.first_frame: av.VideoFrame | None = None
        """As decoded. Iteration sets it, with `start_time` and `orientation`."""
        self.start_time = 0.0
        """Of the first frame, in seconds on the container's clock."""
        self.orientation = Orientation()
        is_path = not isinstance(source, str) or os.path.exists(source)
        if not is_path and self.name.isdecimal():
            self._open_camera()
        elif not is_path and (match := _URL_PATTERN.match(self.name)):
            url = self.name
            self.name = "".join(match.groups())
            self._open_container(url)
        else:
            self.source = Path(source)
            self._open_container(self.source)

    def _open_camera(self) -> None:
        # FFmpeg has no portable camera index.
        self._camera = cv2.VideoCapture(min(int(self.name), 2**31 - 1))
        if not self._camera.isOpened():
            raise FaceAlignError(f"cannot open camera {self.name}")
        self.is_live = True
        self._set_frame_rate(self._camera.get(cv2.CAP_PROP_FPS))

    def _open_container(self, source: Source) -> None:
        is_url = isinstance(source, str)
        is_rtsp = isinstance(source, str) and source.lower().startswith("rtsp")
        try:
            container = av.open(
                source,
                "r",
                container_options={"rtsp_flags": "prefer_tcp"} if is_rtsp else None,
                timeout=_NETWORK_TIMEOUT_SECONDS if is_url else None,
            )
        except av.FFmpegError as error:
            # Not chained, since FFmpeg's message contains the complete URL.
            raise FaceAlignError(f"cannot read {self.name}: {_describe_error(error)}") from None
        streams = [
            stream
            for stream in container.streams.video
            if stream.cctx is not None
            and av.stream.Disposition.attached_pic not in stream.disposition
        ]
        if not streams:
            container.close()
            raise FaceAlignError(f"cannot read {self.name}: it has no decodable video stream")
        best_stream = container.streams.best("video")
        self.stream = next((stream for stream in streams if stream is best_stream), streams[0])
        self.container = container
        self.is_live = is_url and not container.duration
        # Frame threads delay each frame, which matters only for a live source.
        self.stream.cctx.thread_type = "SLICE" if self.is_live else "AUTO"
        self._set_frame_rate(float(self.stream.guessed_rate or 0))
        duration = (container.duration or 0) / av.time_base
        self.frame_count = self.stream.frames or round(duration * self.frame_rate) or None

    def _set_frame_rate(self, frame_rate: float) -> None:
        if 0 < frame_rate <= _MAX_FRAME_RATE:
            self.frame_rate = Fraction(frame_rate).limit_denominator(1001) or _DEFAULT_FRAME_RATE

    def __iter__(self) -> Iterator[TimedFrame]:
        if self._camera is not None:
            return self._read_camera(self._camera)
        assert self.container is not None
        return self._read_container(self.container)

    def _read_camera(self, camera: cv2.VideoCapture) -> Iterator[TimedFrame]:
        frame_count = 0
        while (frame := camera.read()[1]) is not None:
            now = time.monotonic()
            if not frame_count:
                self.start_time = now
            frame_count += 1
            image = cast("ImageArray", cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
            yield TimedFrame(image, now - self.start_time)
        raise FaceAlignError(f"camera {self.name} stopped after {frame_count} frames")

    def _read_container(self, container: av.container.InputContainer) -> Iterator[TimedFrame]:
        converter = RgbConverter()
        timeline = Timeline()
        for frame in self._decode_frames(container):
            ticks = frame.best_effort_timestamp
            timestamp = timeline.correct_timestamp(
                None if ticks is None else float(ticks * self.stream.time_base),
                float(1 / self.frame_rate),
            )
            if self.first_frame is None:
                self.first_frame = frame
                self.start_time = timestamp
                if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
                    matrix = np.frombuffer(bytes(side_data), np.int32).tolist()
                    self.orientation = Orientation.from_display_matrix(matrix)
            try:
                image = converter.convert_frame(frame)
            except av.FFmpegError as error:
                raise FaceAlignError(
                    f"cannot read {self.name}: FFmpeg cannot convert its color space to RGB"
                ) from error
            yield TimedFrame(self.orientation.apply(image), timestamp - self.start_time)

    def _decode_frames(self, container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
        frame_count = 0
        end_time = 0.0
        is_damaged = False
        is_last_packet_partial = False
        try:
            for packet in container.demux():
                if packet.size:
                    is_last_packet_partial = packet.is_corrupt
                if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                    packet_end = (ticks + (packet.duration or 0)) * float(packet.time_base)
                    end_time = max(end_time, packet_end)
                if packet.stream is not self.stream:
                    if self.audio_packets is not None and packet.size:
                        self.audio_packets.append(packet)
                    continue
                try:
                    frames = self.stream.decode(packet)
                except av.InvalidDataError:
                    is_damaged |= frame_count > 0  # a recording may start between keyframes
                    continue
                frame_count += len(frames)
                yield from frames
        except av.FFmpegError as error:
            raise FaceAlignError(
                f"cannot read {self.name}: truncated or damaged after {frame_count} frames"
                f" ({_describe_error(error)})"
            ) from None
        is_incomplete = (
            is_damaged or is_last_packet_partial or self._is_truncated(container, end_time)
        )
        if not frame_count or (is_incomplete and not self.is_live):
            raise FaceAlignError(
                f"cannot read {self.name}: truncated or damaged ({frame_count} frames were read)"
            )

    def _is_truncated(self, container: av.container.InputContainer, end_time: float) -> bool:
        """Whether the header describes more data than was read. `end_time` is of any stream."""
        entries = self.stream.index_entries
        if len(entries) and 0 < (container.size or 0) < entries[-1].pos + entries[-1].size:
            return True
        if container.format.name == "avi":  # FFmpeg shortens the duration of a truncated AVI
            duration = float(self.stream.frames * self.stream.time_base)
        elif container.duration and container.duration_estimation_method == "stream":
            duration = (container.duration + min(container.start_time or 0, 0)) / av.time_base
            # Matroska's duration includes the audio's encoder delay, but its timestamps do not.
            codecs = [stream.cctx for stream in container.streams.audio if stream.cctx is not None]
            delays = [codec.initial_padding / (codec.sample_rate or 1) for codec in codecs]
            duration -= max(delays, default=0)
        else:
            return False
        return end_time < duration - _DURATION_TOLERANCE_SECONDS

    def close(self) -> None:
        if self._camera is not None:
            self._camera.release()
        if self.container is not None:
            self.container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _describe_error(error: av.FFmpegError) -> str:
    match error:
        case FileNotFoundError():
            return "no such file"
        case av.InvalidDataError() | av.EOFError():
            return "empty, truncated or not a video"
        case av.ExitError():
            return f"no data for {_NETWORK_TIMEOUT_SECONDS} seconds"
    return str(error.strerror)
