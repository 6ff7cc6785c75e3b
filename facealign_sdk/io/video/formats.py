"""The containers and codecs that are read and written."""

from dataclasses import dataclass

INPUT_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".wmv", ".flv", ".3gp", ".ogv"}
)
"""The extensions that identify a video in a directory. `VideoReader` goes by the contents."""


@dataclass(frozen=True)
class OutputFormat:
    muxer: str
    video_encoder: str
    audio_encoder: str
    copied_audio_codecs: tuple[str, ...]
    """The codecs that Chromium plays in this container. Any other is transcoded."""


_MP4 = OutputFormat("mp4", "libx264", "aac", ("aac", "mp3", "opus"))
OUTPUT_FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": OutputFormat("mov", "libx264", "aac", ("aac",)),
    ".mkv": OutputFormat("matroska", "libx264", "aac", ("aac", "mp3", "opus", "vorbis")),
    ".webm": OutputFormat("webm", "libvpx-vp9", "libopus", ("opus", "vorbis")),
    ".avi": OutputFormat("avi", "mjpeg", "pcm_s16le", ()),
}
ENCODER_OPTIONS = {
    # Subpixel motion makes `ultrafast`'s files a third smaller, at the PSNR of `superfast`.
    "libx264": {"crf": "20", "preset": "ultrafast", "subq": "1"},
    "libvpx-vp9": {"crf": "26", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"},
    "mjpeg": {"qmin": "3", "qmax": "3"},
}
