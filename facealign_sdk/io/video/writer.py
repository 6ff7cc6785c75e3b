"""Encodes frames, with their source's audio, timestamps and color tags."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from types import TracebackType
from typing import Any, Self, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import ImageArray
from facealign_sdk.io.outputs import OutputFile
from facealign_sdk.io.video.audio import AudioTrack
from facealign_sdk.io.video.formats import ENCODER_OPTIONS, OUTPUT_FORMATS
from facealign_sdk.io.video.reader import VideoReader

_UNSPECIFIED = 2  # in H.273, for color primaries, transfer characteristics and matrix coefficients
# H.273 matrix coefficients that the writer keeps. Any other source is written as BT.709.
_YUV_MATRICES = {
    1: Colorspace.ITU709,
    _UNSPECIFIED: Colorspace.ITU601,
    5: Colorspace.ITU601,
    6: Colorspace.ITU601,
    9: Colorspace.BT2020,
}


class VideoWriter:
    """Writes frames with the audio, timestamps and color tags of `reader`, and no other metadata.

    Use it as a context manager. The file is committed when the block ends, and discarded if the
    block raises, unless `reader.is_live`: such a recording cannot be repeated.

    Args:
        output: The file. Its extension is one of `OUTPUT_FORMATS`.
        reader: A reader that has not been iterated yet. The audio is what it reads from now on.
    """

    def __init__(self, output: OutputFile, reader: VideoReader) -> None:
        if (suffix := output.path.suffix.lower()) not in OUTPUT_FORMATS:
            raise FaceAlignError(
                f"cannot write {output.path}: its name must end in {', '.join(OUTPUT_FORMATS)}"
            )
        self._format = OUTPUT_FORMATS[suffix]
        if self._format.video_encoder not in av.codecs_available:
            raise FaceAlignError(
                f"cannot write {output.path}: this build of PyAV lacks {self._format.video_encoder}"
            )
        if reader.first_frame is not None:
            raise ValueError("reader has been iterated, so the start of its audio is lost")
        self._output = output
        self._reader = reader
        self._audio_packets: deque[av.Packet[Any]] = deque()
        reader.audio_packets = self._audio_packets
        self._audio_tracks: dict[int, AudioTrack] = {}
        self._container: av.container.OutputContainer | None = None
        self._reformatter = VideoReformatter()
        self._offset = 0.0  # of the first frame, in seconds after the start of the audio
        self._last_pts = -1
        self._has_failed = False

    def _open_container(self, width: int, height: int) -> av.container.OutputContainer:
        reader = self._reader
        muxer = self._format.muxer
        encoder = self._format.video_encoder
        options = {"movflags": "+faststart"} if muxer in {"mp4", "mov"} else None
        container = av.open(self._output.temporary_path, "w", muxer, container_options=options)
        self._container = container
        stream = container.add_stream(encoder, reader.frame_rate, ENCODER_OPTIONS[encoder])
        self._stream = cast("av.VideoStream", stream)
        codec = self._stream.cctx
        codec.width = width
        codec.height = height
        # H.264 with subsampled chroma has only even sizes.
        is_subsampled = encoder != "libx264" or width % 2 == height % 2 == 0
        codec.pix_fmt = "yuv420p" if is_subsampled else "yuv444p"
        codec.thread_type = "AUTO"
        codec.time_base = Fraction(1, 1000)
        self._set_color_tags(codec, reader.first_frame)
        if source := reader.container:
            codec.time_base = reader.stream.time_base
            if aspect_ratio := reader.stream.sample_aspect_ratio:
                ratio = Fraction(aspect_ratio.num, aspect_ratio.den)
                codec.sample_aspect_ratio = 1 / ratio if reader.orientation.transpose else ratio
            origin = min(max(source.start_time or 0, 0) / av.time_base, reader.start_time)
            self._offset = reader.start_time - origin
            self._audio_tracks = {
                stream.index: AudioTrack(container, stream, self._format, origin)
                for stream in source.streams.audio
                if stream.cctx is not None and stream.cctx.sample_rate
            }
        if muxer == "avi":  # it stores one chunk for each tick
            codec.time_base = 1 / reader.frame_rate
        return container

    def _set_color_tags(self, codec: av.VideoCodecContext, source: av.VideoFrame | None) -> None:
        """Encode with the matrix that decoded `source`, so that players show the same colors."""
        is_jpeg = self._format.video_encoder == "mjpeg"
        codec.color_range = ColorRange.JPEG if is_jpeg else ColorRange.MPEG
        codec.colorspace = 5 if is_jpeg else 1
        if source is not None and not is_jpeg:
            codec.color_primaries = source.color_primaries
            codec.color_trc = source.color_trc
            if source.colorspace in _YUV_MATRICES:
                codec.colorspace = source.colorspace

    def write(self, image: ImageArray, timestamp: float) -> None:
        """Add an (H, W, 3) RGB frame at the reader's `timestamp`, at the first frame's size."""
        with self._translate_errors():
            container = self._container or self._open_container(image.shape[1], image.shape[0])
            codec = self._stream.cctx
            is_resized = image.shape[:2] != (codec.height, codec.width)
            frame = self._reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "rgb24"),
                codec.width,
                codec.height,
                codec.pix_fmt,
                # At equal sizes this only subsamples chroma, where a filter would double the time.
                interpolation="AREA" if is_resized else "POINT",
                dst_colorspace=_YUV_MATRICES[codec.colorspace],
                dst_color_range=codec.color_range,
                threads=1,
            )
            tick = float(codec.time_base)
            self._last_pts = max(round((timestamp + self._offset) / tick), self._last_pts + 1)
            frame.pts = self._last_pts
            frame.time_base = codec.time_base
            self._encode(container, frame)

    def _encode(self, container: av.container.OutputContainer, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # The next frame's timestamp overrides this, so it applies to the last frame only.
            packet.duration = round(1 / (self._reader.frame_rate * float(packet.time_base))) or 1
            container.mux(packet)
        while self._audio_packets:
            audio_packet = self._audio_packets.popleft()
            if track := self._audio_tracks.get(audio_packet.stream_index):
                track.write(audio_packet)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            self._has_failed = True
            raise FaceAlignError(f"cannot write {self._output.path}: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _: type | None, error: BaseException | None, __: TracebackType | None
    ) -> None:
        if (container := self._container) is None:
            return
        try:
            if not self._has_failed and (error is None or self._reader.is_live):
                with self._translate_errors():
                    self._encode(container, None)
                    for track in self._audio_tracks.values():
                        track.flush()
                    container.close()
                self._output.commit()
        finally:
            with suppress(av.FFmpegError, OSError):
                container.close()
            self._output.discard()
