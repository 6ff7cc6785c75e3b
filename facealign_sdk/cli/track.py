"""Follow the faces in a video, and print one JSON line a frame."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from facealign_sdk.cli.options import add_model_arguments, add_overwrite_argument, build_aligner
from facealign_sdk.cli.output import JsonRecord, print_record, serialize_face, show_progress
from facealign_sdk.face import Face
from facealign_sdk.imaging.drawing import draw
from facealign_sdk.io.outputs import OutputFile
from facealign_sdk.tracking.events import EventDetector
from facealign_sdk.tracking.tracker import Tracker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", metavar="VIDEO", help="a file, a stream's URL, or a camera's index")
    add("--draw", type=Path, metavar="FILE", help="save the video with its landmarks drawn")
    add("--events", action="store_true", help="add blinks, winks, eye closures and yawns")
    add("--no-smoothing", action="store_true", help="give each frame's own landmarks")
    add_overwrite_argument(parser)
    add_model_arguments(parser)


class _EventPrinter:
    """Adds `events` to each frame's record.

    It prints one frame late, so that the last record has the events that the stream cut short.
    """

    def __init__(self) -> None:
        self._detector = EventDetector()
        self._pending_record: JsonRecord | None = None

    def print_frame(self, record: JsonRecord, faces: list[Face]) -> None:
        events = self._detector.update(faces, record["time"])
        previous_record = self._pending_record
        self._pending_record = record | {"events": [event.to_dict() for event in events]}
        if previous_record:
            print_record(previous_record)

    def close(self) -> None:
        if self._pending_record:
            self._pending_record["events"] += [event.to_dict() for event in self._detector.flush()]
            print_record(self._pending_record)


def run(options: argparse.Namespace) -> int:
    from facealign_sdk.io.video import VideoReader, VideoWriter  # only video needs FFmpeg

    tracker = Tracker(build_aligner(options), smooth=not options.no_smoothing)
    with ExitStack() as stack:
        reader = stack.enter_context(VideoReader(options.video))
        writer = None
        if options.draw:
            output = OutputFile(options.draw, [reader.source], overwrite=options.overwrite)
            writer = stack.enter_context(VideoWriter(output, reader))
        event_printer = stack.enter_context(closing(_EventPrinter())) if options.events else None
        frames = show_progress(reader, reader.frame_count, "frame")
        for index, (image, timestamp) in enumerate(frames):
            faces = tracker.update(image, timestamp)
            if writer:
                writer.write(draw(image, faces), timestamp)
            height, width = image.shape[:2]
            record = {
                "frame": index,
                "time": round(timestamp, 6),
                "width": width,
                "height": height,
                "faces": [serialize_face(face) for face in faces],
            }
            if event_printer:
                event_printer.print_frame(record, faces)
            else:
                print_record(record)
    return 0
