"""Reads and writes video with PyAV. Importing this package loads FFmpeg."""

from facealign_sdk.io.video.formats import INPUT_SUFFIXES, OUTPUT_FORMATS
from facealign_sdk.io.video.reader import TimedFrame, VideoReader
from facealign_sdk.io.video.writer import VideoWriter

__all__ = ["INPUT_SUFFIXES", "OUTPUT_FORMATS", "TimedFrame", "VideoReader", "VideoWriter"]
