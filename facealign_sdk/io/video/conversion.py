"""Converts decoded frames to RGB arrays."""

from fractions import Fraction
from typing import cast

import av
from av.filter import Graph

from facealign_sdk.geometry import ImageArray


class RgbConverter:
    """A filter graph, whose buffer pool saves the page faults of a new image for each frame."""

    def __init__(self) -> None:
        self._graph = Graph()
        self._input_properties: tuple[object, ...] = ()

    def convert_frame(self, frame: av.VideoFrame) -> ImageArray:
        """Return `frame` as (H, W, 3) RGB, in memory that nothing else references."""
        if frame.format.name == "rgb24":  # the decoder may still reference it
            return cast("ImageArray", frame.to_ndarray(copy=True))
        properties = frame.width, frame.height, frame.format.name, frame.colorspace
        if properties != self._input_properties:
            self._input_properties = properties
            self._graph = _build_graph(frame)
        self._graph.vpush(frame)
        return cast("ImageArray", self._graph.vpull().to_ndarray())


def _build_graph(frame: av.VideoFrame) -> Graph:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(template=frame, time_base=Fraction(1)),
        graph.add("scale", "flags=bilinear"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
