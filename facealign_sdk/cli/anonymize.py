"""Cover every head in images and videos, and print one JSON line a file."""

import argparse
import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from facealign_sdk.cli.inputs import OutputDirectory, find_inputs
from facealign_sdk.cli.options import add_input_arguments, add_overwrite_argument
from facealign_sdk.cli.output import JsonRecord, print_record, show_progress
from facealign_sdk.cli.workers import run_jobs
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.imaging.anonymization import METHODS, cover_outlines
from facealign_sdk.imaging.head_detection import HeadDetector
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.images import IMAGE_SUFFIXES, read_image
from facealign_sdk.io.outputs import OutputFile

_RECORD_KIND = "anonymized"
_IMAGE_FORMATS = {".jpg": "jpg", ".jpeg": "jpg", ".png": "png"}
_LOSSY_IMAGE_SUFFIXES = {".heic", ".heif", ".avif", ".webp"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, "images, videos, or directories of them")
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a directory or, for one input file, a file")
    add("--method", default="blur", choices=METHODS, help="default: blur")
    add_overwrite_argument(parser)
    add = parser.add_argument_group("model").add_argument
    add("--model", help="a bundled model's name, or a directory")
    add("--min-face-size", type=float, metavar="PIXELS", help="default: 12, more above 4.4 MP")
    add("--min-score", type=float, metavar="SCORE", help="default: 0.07, and 0.2 in video")


@dataclass(frozen=True)
class _AnonymizeJob:
    detector: HeadDetector
    method: str
    output_directory: OutputDirectory
    output_path: Path | None
    """The output file, if `--out` names one."""
    shows_frame_progress: bool

    def __call__(self, source: Path) -> list[JsonRecord]:
        path = self.output_path or self.output_directory.get_path(source, _choose_suffix(source))
        output = self.output_directory.open_file(source, path)
        if image_format := _IMAGE_FORMATS.get(path.suffix.lower()):
            counts = self._anonymize_image(source, output, image_format)
        else:
            counts = self._anonymize_video(source, output)
        return [{"source": str(source), "output": str(path), **counts}]

    def _anonymize_image(self, source: Path, output: OutputFile, image_format: str) -> JsonRecord:
        image = read_image(source)
        heads = self.detector.detect_in_image(image)
        cover_outlines(image, (head.outline for head in heads), self.method)
        output.write(encode_image(image, image_format))
        return {"head_count": len(heads)}

    def _anonymize_video(self, source: Path, output: OutputFile) -> JsonRecord:
        from facealign_sdk.imaging.video_anonymization import anonymize_frames
        from facealign_sdk.io.video import VideoReader, VideoWriter

        frame_count = 0
        covered_frame_count = 0
        with (
            VideoReader(source) as reader,
            closing(
                anonymize_frames(reader, float(reader.frame_rate), self.detector, self.method)
            ) as results,
            VideoWriter(output, reader) as writer,
        ):
            progress = show_progress(results, reader.frame_count, "frame")
            for frame, area_count in progress if self.shows_frame_progress else results:
                writer.write(*frame)
                frame_count += 1
                covered_frame_count += area_count > 0
        return {"frame_count": frame_count, "covered_frame_count": covered_frame_count}


def _choose_suffix(source: Path) -> str:
    """Return what to append to the name of `source`, if its own format cannot be written."""
    from facealign_sdk.io.video import INPUT_SUFFIXES, OUTPUT_FORMATS

    suffix = source.suffix.lower()
    if suffix in _IMAGE_FORMATS or suffix in OUTPUT_FORMATS:
        return ""
    if suffix in INPUT_SUFFIXES:
        return ".mp4"
    return ".jpg" if suffix in _LOSSY_IMAGE_SUFFIXES else ".png"


def _parse_output_path(output_path: Path, input_paths: list[Path]) -> Path | None:
    """Return `--out` if it names a file, and None if it names a directory."""
    from facealign_sdk.io.video import INPUT_SUFFIXES, OUTPUT_FORMATS

    suffix = output_path.suffix.lower()
    if os.path.isdir(output_path) or suffix not in IMAGE_SUFFIXES | INPUT_SUFFIXES:
        return None
    source = input_paths[0]
    if len(input_paths) > 1 or os.path.isdir(source):
        raise FaceAlignError(f"--out {output_path} names a file, so PATH must be one file")
    suffixes = [*_IMAGE_FORMATS] * (source.suffix.lower() not in INPUT_SUFFIXES)
    suffixes += [*OUTPUT_FORMATS] * (source.suffix.lower() not in IMAGE_SUFFIXES)
    if suffix not in suffixes:
        raise FaceAlignError(f"--out for {source} must end in {', '.join(suffixes)}, not {suffix}")
    return output_path


def run(options: argparse.Namespace) -> int:
    from facealign_sdk.io.video import INPUT_SUFFIXES  # other commands need not load FFmpeg

    detector = HeadDetector(options.model, options.min_score, options.min_face_size)
    output_path = _parse_output_path(options.out, options.paths)
    directory = OutputDirectory(
        output_path.parent if output_path else options.out,
        _RECORD_KIND,
        options.paths,
        overwrite=options.overwrite,
    )
    is_output = None if output_path else directory.make_output_filter()
    inputs = find_inputs(options.paths, is_output, IMAGE_SUFFIXES | INPUT_SUFFIXES)
    directory.protect_inputs(inputs)
    if output_path:
        directory.open_file(inputs[0], output_path)  # a refusal stops the command, with status 2
    job = _AnonymizeJob(detector, options.method, directory, output_path, len(inputs) == 1)
    has_error = False
    with closing(run_jobs(job, inputs, options.workers)) as records:
        for record in records:
            has_error |= "error" in record
            print_record(record)
    return has_error
