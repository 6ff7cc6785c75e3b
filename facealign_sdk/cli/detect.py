"""Print one JSON line an image, with its faces."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from facealign_sdk.aligner import Aligner
from facealign_sdk.cli.formats import CsvWriter, encode_pts
from facealign_sdk.cli.inputs import OutputDirectory, find_inputs
from facealign_sdk.cli.options import (
    add_input_arguments,
    add_model_arguments,
    add_overwrite_argument,
    build_aligner,
)
from facealign_sdk.cli.output import JsonRecord, print_record, serialize_face
from facealign_sdk.cli.workers import IMAGE_TIMEOUT_SECONDS, run_jobs
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.imaging.drawing import draw
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.files import get_file_id
from facealign_sdk.io.images import load_image, prepare_input_image
from facealign_sdk.io.outputs import OutputFile

_DRAWING_SUFFIX = ".drawn.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add = parser.add_argument
    add("--draw", type=Path, metavar="DIR", help="save DIR/NAME.drawn.png for each image")
    add("--pts", type=Path, metavar="DIR", help="save DIR/NAME.N.pts for each face")
    add("--csv", type=Path, metavar="FILE", help="save a table with a row for each face")
    add_overwrite_argument(parser)
    add_model_arguments(parser)


@dataclass(frozen=True)
class _DetectionJob:
    aligner: Aligner
    drawing_directory: OutputDirectory | None
    pts_directory: OutputDirectory | None

    def __call__(self, source: Path) -> list[JsonRecord]:
        image = load_image(source) if self.drawing_directory else prepare_input_image(source)
        faces = self.aligner.detect(image)
        height, width = image.shape[:2]
        record: JsonRecord = {
            "source": str(source),
            "width": width,
            "height": height,
            "faces": [serialize_face(face) for face in faces],
        }
        try:
            if directory := self.pts_directory:
                files = {
                    directory.get_path(source, f".{index}.pts"): encode_pts(face)
                    for index, face in enumerate(faces)
                }
                directory.open_group(source).write(files)
            if directory := self.drawing_directory:
                path = directory.get_path(source, _DRAWING_SUFFIX)
                directory.open_group(source).write({path: encode_image(draw(image, faces), "png")})
        except FaceAlignError as error:
            record["error"] = str(error)
        return [record]


def _open_csv_output(options: argparse.Namespace, inputs: Sequence[Path]) -> OutputFile:
    if options.csv.suffix.lower() != ".csv":  # `--overwrite --csv *.jpg` would destroy an image
        raise FaceAlignError(f"--csv takes a name that ends in .csv, not {options.csv}")
    input_ids = frozenset(map(get_file_id, inputs))
    return OutputFile(options.csv, options.paths, overwrite=options.overwrite, input_ids=input_ids)


def run(options: argparse.Namespace) -> int:
    aligner = build_aligner(options)
    drawing_directory, pts_directory = (
        path and OutputDirectory(path, kind, options.paths, overwrite=options.overwrite)
        for path, kind in ((options.draw, "drawn"), (options.pts, "pts"))
    )
    is_output = drawing_directory.make_output_filter(_DRAWING_SUFFIX) if drawing_directory else None
    inputs = find_inputs(options.paths, is_output)
    for directory in filter(None, (drawing_directory, pts_directory)):
        directory.protect_inputs(inputs)
    job = _DetectionJob(aligner, drawing_directory, pts_directory)
    has_error = False
    has_result = False
    with ExitStack() as stack:
        csv_writer = None
        if options.csv:
            csv_writer = CsvWriter(_open_csv_output(options, inputs), len(aligner.markup))
            stack.callback(csv_writer.close)
        records = run_jobs(
            job, inputs, options.workers, IMAGE_TIMEOUT_SECONDS, is_fork_safe=options.threads == 1
        )
        for record in stack.enter_context(closing(records)):
            has_error |= "error" in record
            has_result |= "faces" in record
            if csv_writer:
                csv_writer.write(record)
            print_record(record)
        if csv_writer and has_result:
            csv_writer.commit()
    return has_error
