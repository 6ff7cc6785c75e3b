"""Save an aligned crop of each face, and print one JSON line a crop."""

import argparse
import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facealign_sdk.aligner import Aligner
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
from facealign_sdk.face import Face
from facealign_sdk.geometry import FloatArray
from facealign_sdk.imaging.cropping import BORDER_MODES, MARGIN_RANGE, MAX_CROP_SIZE, align_crop
from facealign_sdk.imaging.quality import measure_quality
from facealign_sdk.imaging.templates import CROP_TEMPLATES
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.images import load_image
from facealign_sdk.io.records import CROP_KIND
from facealign_sdk.validation import validate_number

# Every other option affects the crops, so records store it, under its argparse destination.
_UNRECORDED_OPTIONS = {"paths", "out", "workers", "threads", "overwrite", "run"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("crops"), metavar="DIR", help="default: crops")
    add("--size", type=int, default=112, metavar="PIXELS", help="default: 112")
    add("--template", default="arcface", choices=CROP_TEMPLATES)
    add("--margin", type=float, default=0, metavar="FRACTION", help="on each side (default: 0)")
    add("--border", default="black", choices=BORDER_MODES, help="what lies outside the image")
    add("--format", default="png", choices=("png", "jpg"))
    add_overwrite_argument(parser)
    add = parser.add_argument_group("filters").add_argument
    add("--max-yaw", type=float, metavar="DEGREES", help="skip faces turned further to a side")
    add("--max-pitch", type=float, metavar="DEGREES", help="skip faces turned further up or down")
    add("--min-quality", type=float, metavar="SCORE", help="0 to 1; 0.5 skips degraded faces")
    add_model_arguments(parser)


def compute_upright_angles(pose_matrix: FloatArray) -> tuple[float, float]:
    """Return the yaw and pitch in degrees that a pose has once its in-image roll is removed.

    Both come from the camera's axis in the head's frame, row 2 of the 4x4 `pose_matrix`, which
    a rotation of the image does not change. `Pose.yaw` and `Pose.pitch` swap at a roll of 90°.
    """
    x, y, z = pose_matrix[2, :3].tolist()
    return math.degrees(math.atan2(-x, z)), math.degrees(math.atan2(-y, math.hypot(x, z)))


@dataclass(frozen=True)
class _CropJob:
    """Crops one image, unless its record shows that the crops are up to date."""

    aligner: Aligner
    output_directory: OutputDirectory
    settings: dict[str, Any]
    """The options that affect the crops, without those that are None."""
    overwrite: bool

    def __call__(self, source: Path) -> list[JsonRecord]:
        try:
            status = source.stat()
        except OSError as error:
            raise FaceAlignError(f"cannot read {source}: {error.strerror}") from error
        file_state = [status.st_size, status.st_mtime_ns]
        group = self.output_directory.open_group(source)
        details = group.get_details()
        if not self._is_up_to_date(details, file_state, group.base_path):
            files, entries = self._crop_faces(source)
            details = {"file": file_state, "settings": self.settings, "crops": entries}
            group.write(files, details)
        return [
            {"source": str(source), **entry, "crop": str(group.base_path.with_name(entry["crop"]))}
            for entry in details["crops"]
        ]

    def _is_up_to_date(self, details: JsonRecord, file_state: list[int], base_path: Path) -> bool:
        return (
            not self.overwrite
            and details.get("file") == file_state
            and _drop_none_values(details["settings"]) == self.settings
            and all(base_path.with_name(entry["crop"]).exists() for entry in details["crops"])
        )

    def _crop_faces(self, source: Path) -> tuple[dict[Path, bytes], list[JsonRecord]]:
        """Return the crops' files, and their entries for the record."""
        image = load_image(source)
        crop_options = {key: self.settings[key] for key in ("size", "template", "margin", "border")}
        extension = self.settings["format"]
        min_quality = self.settings.get("min_quality", 0)
        files = {}
        entries = []
        for index, face in enumerate(self.aligner.detect(image)):
            if not self._meets_pose_limits(face):
                continue
            quality = measure_quality(image, face) if "min_quality" in self.settings else None
            if quality and quality.score < min_quality:
                continue
            crop, matrix = align_crop(image, face, **crop_options)
            path = self.output_directory.get_path(source, f".{index}.{extension}")
            files[path] = encode_image(crop, extension)
            entry = {"crop": path.name, "matrix": matrix.tolist(), "face": serialize_face(face)}
            entries.append(entry | {"quality": quality.to_dict()} if quality else entry)
        return files, entries

    def _meets_pose_limits(self, face: Face) -> bool:
        if face.pose is None:
            return True
        yaw, pitch = compute_upright_angles(face.pose.matrix)
        max_yaw = self.settings.get("max_yaw", math.inf)
        max_pitch = self.settings.get("max_pitch", math.inf)
        return bool(abs(yaw) <= max_yaw and abs(pitch) <= max_pitch)


def _drop_none_values(settings: dict[str, Any]) -> dict[str, Any]:
    """Omit the unset options, so that a record from before an option existed stays valid."""
    return {name: value for name, value in settings.items() if value is not None}


def _validate_options(options: argparse.Namespace, aligner: Aligner) -> None:
    validate_number("--size", options.size, 1, MAX_CROP_SIZE)
    validate_number("--margin", options.margin, *MARGIN_RANGE)
    if options.min_quality is not None:
        validate_number("--min-quality", options.min_quality, 0, 1)
    for name, limit in (("--max-yaw", options.max_yaw), ("--max-pitch", options.max_pitch)):
        if limit is None:
            continue
        validate_number(name, limit, 0)
        if aligner.mean_face is None:
            raise FaceAlignError(f"{name} needs a pose, which the model {options.model} lacks")


def run(options: argparse.Namespace) -> int:
    aligner = build_aligner(options)
    _validate_options(options, aligner)
    directory = OutputDirectory(options.out, CROP_KIND, options.paths, overwrite=options.overwrite)
    inputs = find_inputs(options.paths, directory.make_output_filter())
    directory.protect_inputs(inputs)
    settings = {
        key: value for key, value in vars(options).items() if key not in _UNRECORDED_OPTIONS
    }
    job = _CropJob(aligner, directory, _drop_none_values(settings), options.overwrite)
    has_error = False
    records = run_jobs(
        job, inputs, options.workers, IMAGE_TIMEOUT_SECONDS, is_fork_safe=options.threads == 1
    )
    with closing(records):
        for record in records:
            has_error |= "error" in record
            print_record(record)
    return has_error
