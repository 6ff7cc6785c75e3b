"""Copies a source's audio into an output container."""

from typing import Any, cast

import av

from facealign_sdk.io.video.formats import OutputFormat
from facealign_sdk.io.video.timeline import Timeline

_AUDIO_SAMPLE_RATE = 48_000  # Hz, of transcoded audio


class AudioTrack:
    """Copies or transcodes one audio stream. `origin` is the source time that becomes 0."""

    def __init__(
        self,
        container: av.container.OutputContainer,
        source: av.AudioStream,
        output_format: OutputFormat,
        origin: float,
    ) -> None:
        self._container = container
        self._source = source
        self._origin = origin
        self._timeline = Timeline()
        self._last_pts: int | None = None
        # Only MP4 and MOV have edit lists. Other muxers would shift the video instead.
        self._allows_preroll = output_format.muxer in {"mp4", "mov"}
        self._resampler: av.AudioResampler | None = None
        if source.cctx.codec.canonical_name in output_format.copied_audio_codecs:
            self._stream = container.add_stream_from_template(source)
            if not self._allows_preroll and source.cctx.codec.canonical_name != "opus":
                self._stream.cctx.initial_padding = 0  # `write` drops those packets
        else:
            layout = "mono" if source.cctx.layout.nb_channels == 1 else "stereo"
            stream = container.add_stream(output_format.audio_encoder, _AUDIO_SAMPLE_RATE)
            self._stream = cast("av.AudioStream", stream)
            self._stream.cctx.layout = layout
            self._stream.cctx.bit_rate = 160_000
            self._input_layout: tuple[str, str, int] | None = None
            self._output_layout = self._stream.cctx.format, layout, _AUDIO_SAMPLE_RATE
            self._resampler = av.AudioResampler(*self._output_layout)
        if source.language:
            self._stream.metadata["language"] = source.language

    def write(self, packet: av.Packet[Any]) -> None:
        tick = float(packet.time_base)
        timestamp = self._timeline.correct_timestamp(
            None if packet.pts is None else packet.pts * tick, (packet.duration or 0) * tick
        )
        pts = round((timestamp - self._origin) / tick)
        if self._last_pts is not None:
            pts = max(pts, self._last_pts + 1)
        self._last_pts = pts
        packet.pts = pts
        packet.dts = pts
        if self._resampler is not None:
            self._transcode(packet)
        elif pts >= 0 or self._allows_preroll:
            packet.stream = self._stream
            self._container.mux(packet)

    def _transcode(self, packet: av.Packet[Any]) -> None:
        try:
            frames = self._source.decode(packet)
        except av.InvalidDataError:  # players skip a damaged audio packet too
            return
        for frame in frames:
            if frame.pts is not None and frame.pts < 0:
                continue
            layout = frame.format.name, frame.layout.name, frame.sample_rate
            if layout != self._input_layout:  # a broadcast may switch between stereo and surround
                self._encode(None)
                self._input_layout = layout
                self._resampler = av.AudioResampler(*self._output_layout)
            self._encode(frame)

    def _encode(self, frame: av.AudioFrame | None) -> None:
        assert self._resampler is not None
        for resampled in self._resampler.resample(frame):
            self._container.mux(self._stream.encode(resampled))

    def flush(self) -> None:
        if self._resampler is not None:
            self._encode(None)
            self._container.mux(self._stream.encode(None))
