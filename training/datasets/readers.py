"""Readers for the publishers' label formats. Each takes the root of the data."""

import csv
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.io import loadmat

from facealign_sdk.geometry import Box, FloatArray
from training.datasets.labels import DataError, FaceAnnotation, ImageAnnotation

type Split = Literal["train", "test"]

SUBSETS_300W = {
    "train": ("afw", "helen/trainset", "lfpw/trainset"),
    "common": ("helen/testset", "lfpw/testset"),
    "challenging": ("ibug",),
}
MERL_RAV_POSES = ("frontal", "lefthalf", "righthalf", "left", "right")
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}
_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_WIDER_FOREHEAD = 0.2  # the fraction of a WIDER box that lies above the brows
_FAIRFACE_HELD_OUT_FROM = 32_001


@cache
def list_images(directory: Path) -> dict[str, Path]:
    """A directory's images by stem, in order."""
    if not directory.is_dir():
        raise DataError(
            f"{directory}: no such directory (docs/training.md shows the data's layout)"
        )
    paths = sorted(directory.iterdir())
    return {path.stem: path for path in paths if path.suffix.lower() in _IMAGE_SUFFIXES}


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 and UTF-32 that Windows programs save."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))


def read_pts(path: Path) -> FloatArray:
    """The (N, 2) numbers of an iBUG `.pts` file, as written: coordinates start at 1."""
    try:
        text = read_text(path)
        parts = re.search(r"n_points\s*:\s*(\d+)\s*\{(.*)\}", text, re.DOTALL)
        if not parts:
            raise ValueError("expected `n_points: N`, then the points between braces")
        first_line = len(text[: parts.start(2)].splitlines())
        for number, line in enumerate(
            text[parts.start(2) - 1 : parts.end(2)].splitlines(), first_line
        ):
            if not re.fullmatch(rf"\{{?\s*({_NUMBER}\s+{_NUMBER})?\s*", line):
                raise ValueError(f"line {number} is not two numbers: {line.strip()!r}")
        numbers = np.array(parts[2].split(), np.float32)
        if numbers.size != 2 * int(parts[1]) or not np.isfinite(numbers).all():
            raise ValueError(f"expected {parts[1]} points of two finite numbers each")
    except (OSError, ValueError) as error:
        raise DataError(f"{path}: {error}") from error
    return numbers.reshape(-1, 2)


def read_300w(root: Path, subset: str = "train") -> Iterator[FaceAnnotation]:
    for directory in SUBSETS_300W[subset]:
        images = list_images(root / "300w" / directory)
        boxes = _official_boxes(root, directory)
        for stem, path in images.items():
            image_id = re.sub(r"_\d\d?$", "", stem)  # AFW and HELEN number the faces
            yield FaceAnnotation(
                path, image_id, read_pts(path.with_suffix(".pts")) - 1, box=boxes[stem]
            )


def _official_boxes(root: Path, directory: str) -> dict[str, Box]:
    path = root / "300w/Bounding Boxes" / f"bounding_boxes_{directory.replace('/', '_')}.mat"
    rows = loadmat(str(path), simplify_cells=True)["bounding_boxes"]
    # The first row for a name wins: the official IBUG file ends in leftover rows.
    return {
        Path(str(row["imgName"])).stem: tuple(row["bb_detector"] - 1.0) for row in reversed(rows)
    }


def read_merl_rav(
    root: Path, split: Split = "train", poses: tuple[str, ...] = MERL_RAV_POSES
) -> Iterator[FaceAnnotation]:
    for pose in poses:
        for stem, path in list_images(root / "merl-rav" / pose / f"{split}set").items():
            numbers = read_pts(path.with_suffix(".pts"))
            points = np.abs(numbers) - 1
            points[(numbers == -1).all(1)] = np.nan  # hidden by the head itself
            yield FaceAnnotation(path, stem, points, (numbers >= 0).any(1).astype(np.float32))


def read_300w_lp(root: Path, markup: str = "pts_2d") -> Iterator[FaceAnnotation]:
    for stem, path in list_images(root / "300w-lp/AFW").items():
        points = loadmat(str(root / "300w-lp/landmarks/AFW" / f"{stem}_pts.mat"))[markup]
        yield FaceAnnotation(path, stem.split("_")[1], np.array(points - 1, np.float32, order="C"))


def read_pose(image_path: Path) -> FloatArray:
    """Yaw, pitch and roll in degrees, for an image of 300W-LP or AFLW2000."""
    pitch, yaw, roll = loadmat(str(image_path.with_suffix(".mat")))["Pose_Para"][0, :3]
    return np.degrees(np.array((yaw, pitch, roll), np.float32))


def read_depth(image_path: Path) -> FloatArray:
    """An AFLW2000 face's depths in pixels, about their mean and away from the camera."""
    proximities = loadmat(str(image_path.with_suffix(".mat")))["pt3d_68"][2]
    return np.asarray(proximities.mean() - proximities, np.float32)


def read_aflw2000(root: Path) -> Iterator[FaceAnnotation]:
    for stem, path in list_images(root / "aflw2000").items():
        points = loadmat(str(path.with_suffix(".mat")))["pt3d_68"][:2].T
        yield FaceAnnotation(path, stem, np.array(points - 1, np.float32, order="C"))


def read_wider(root: Path, split: str = "train") -> Iterator[ImageAnnotation]:
    """Yield the images that are present; the label file may list more."""
    directory = root / "wider" / f"WIDER_{split}/images"
    labels = root / "wider/wider_face_split" / f"wider_face_{split}_bbx_gt.txt"
    lines = iter(labels.read_text(encoding="utf-8-sig").strip().splitlines())
    for line in lines:
        name = Path(line.strip())
        face_count = int(next(lines))
        # An image with no face still has one row, of zeros.
        rows = np.array([next(lines).split() for _ in range(max(face_count, 1))], np.float32)
        event = directory / name.parent
        if event.is_dir() and (path := list_images(event).get(name.stem)):
            x, y, width, height, *_, invalid, _, _ = rows[(rows[:, 2:4] > 0).all(1)].T
            boxes = np.stack((x, y + _WIDER_FOREHEAD * height, x + width, y + height), 1)
            yield ImageAnnotation(path, name.stem, boxes, 1 - invalid)


def _read_background_images(directory: Path) -> Iterator[ImageAnnotation]:
    for stem, path in list_images(directory).items():
        yield ImageAnnotation(path, stem, np.zeros((0, 4), np.float32), np.zeros(0, np.float32))


def read_no_faces(root: Path, split: Split = "train") -> Iterator[ImageAnnotation]:
    return _read_background_images(root / "no-faces" / split)


def read_monkeys(root: Path) -> Iterator[ImageAnnotation]:
    return _read_background_images(root / "monkeys")


def read_fddb(root: Path) -> Iterator[tuple[Path, FloatArray]]:
    """Yield each image with its (N, 5) ellipses: major and minor radius, angle, center x and y."""
    for labels in sorted((root / "fddb/FDDB-folds").glob("*ellipseList.txt")):
        lines = iter(labels.read_text(encoding="utf-8-sig").strip().splitlines())
        for line in lines:
            name = root / "fddb" / line.strip()
            rows = [next(lines).split()[:5] for _ in range(int(next(lines)))]
            yield list_images(name.parent)[name.name], np.array(rows, np.float32)


def read_fairface(root: Path, split: Split = "train") -> Iterator[tuple[Path, dict[str, str]]]:
    """Each image with its groups. "test" is a part of the publisher's `train` that we keep out."""
    images = list_images(root / "fairface/train")
    with (root / "fairface/fairface_label_train.csv").open(encoding="utf-8-sig") as labels:
        for row in csv.DictReader(labels):
            stem = Path(row["file"]).stem
            if stem in images and (int(stem) >= _FAIRFACE_HELD_OUT_FROM) == (split == "test"):
                yield images[stem], {key: row[key] for key in ("race", "gender", "age")}


def read_closed_eyes(root: Path, split: Split = "train") -> list[Path]:
    """Every fourth face is kept out of training, as "test"."""
    paths = list_images(root / "closed-eyes").values()
    return [path for index, path in enumerate(paths) if (index % 4 == 0) == (split == "test")]
