"""COCO keypoints, including the exports of CVAT and Label Studio."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facealign_sdk.geometry import FloatArray
from training.datasets.custom.image_paths import ImageResolver
from training.datasets.custom.records import (
    CoordinateFrame,
    LabelRecord,
    locate_errors,
    parse_numbers,
    parse_size,
)
from training.datasets.readers import read_text

_UNLABELED = 0
_HIDDEN = 1
_VISIBLE = 2
_FACE_CATEGORY_NAME = "face"
_CVAT_LICENSES = [{"name": "", "id": 0, "url": ""}]
_BOX_MARGIN = 0.25  # how far a face's points may lie outside its box, in box widths and heights

type JsonObject = dict[str, Any]


def _list_image_directories(path: Path) -> list[Path]:
    """Return where CVAT and COCO itself keep the images of `annotations/NAME_SUBSET.json`."""
    directory = path.absolute().parent
    if directory.name.lower() != "annotations":
        return []
    root = directory.parent
    words = path.stem.split("_")
    subsets = ["_".join(words[index:]) for index in range(len(words))]
    subset_directories = [
        parent / subset for parent in (root / "images", root) for subset in subsets
    ]
    existing_directories = [path for path in subset_directories if path.is_dir()]
    return [*(existing_directories or [root / "images/default"]), root / "images", root]


def _parse_keypoints(annotation: JsonObject) -> FloatArray:
    """Return (N, 3) rows of x, y and flag. N is 0 for a box or a crowd."""
    if annotation.get("iscrowd") == 1 or annotation.get("ignore") == 1:
        return parse_numbers([], 3)
    rows = parse_numbers(annotation.get("keypoints") or [], 3)
    if invalid_flags := set(rows[:, 2].tolist()) - {_UNLABELED, _HIDDEN, _VISIBLE}:
        raise ValueError(f"a keypoint's flag must be 0, 1 or 2, not {min(invalid_flags):g}")
    return rows


def _select_category(
    point_counts: dict[Any, set[int]], categories: list[JsonObject], point_count: int | None
) -> Any:
    """Return the id of the only category with `point_count` points, or the one named "face"."""
    names = {category["id"]: str(category.get("name")) for category in categories}
    category_ids = [key for key, counts in point_counts.items() if point_count in counts]
    category_ids = category_ids or list(point_counts)
    if len(category_ids) > 1:
        category_ids = [
            key for key in category_ids if names.get(key, "").casefold() == _FACE_CATEGORY_NAME
        ]
    if len(category_ids) != 1:
        descriptions = ", ".join(
            f"{names.get(key, key)!r} ({max(counts)} points)"
            for key, counts in point_counts.items()
        )
        raise ValueError(
            f"several categories have keypoints: {descriptions};"
            f" name the one to read {_FACE_CATEGORY_NAME!r}"
        )
    return category_ids[0]


def _validate_single_face(points: FloatArray, boxes: list[list[float]]) -> None:
    """Reject points that span several (x, y, width, height) `boxes`, with none around them all.

    Label Studio's export merges all the keypoints of an image into one annotation.
    """
    corners, extents = parse_numbers(boxes, 4).reshape(-1, 2, 1, 2).swapaxes(0, 1)
    offsets = np.abs(points[~np.isnan(points[:, 0])] - corners - extents / 2)
    is_inside = (offsets <= extents * (0.5 + _BOX_MARGIN)).all(2)
    if is_inside.any(1).sum() > 1 and not is_inside.all(1).any():
        raise ValueError(
            "the keypoints lie in several boxes: Label Studio's COCO export merges the faces of"
            " an image, so label one face an image"
        )


def _index_images(images: list[JsonObject]) -> dict[Any, JsonObject]:
    images_by_id: dict[Any, JsonObject] = {}
    for image in images:
        if images_by_id.setdefault(image["id"], image) != image:
            raise ValueError(f"two images have the id {image['id']!r}")
    return images_by_id


def read_coco(path: Path, point_count: int | None) -> Iterator[LabelRecord]:
    """Read the annotations of one category that have a labeled keypoint."""
    document = json.loads(read_text(path))
    if not isinstance(document, dict):
        raise ValueError("expected a COCO object; from Label Studio, export as COCO")
    images = _index_images(document["images"])
    faces = []
    point_counts = defaultdict(set)
    boxes_by_image = defaultdict(list)
    for index, annotation in enumerate(document["annotations"]):
        source_location = f"{path}, annotation {annotation.get('id', f'at index {index}')}"
        with locate_errors(source_location):
            rows = _parse_keypoints(annotation)
            if rows[:, 2].any():
                faces.append((source_location, annotation, rows))
                point_counts[annotation.get("category_id")].add(len(rows))
            elif annotation.get("bbox") and "keypoints" not in annotation:
                boxes_by_image[annotation.get("image_id")].append(annotation["bbox"])
    if not faces:
        return
    category_id = _select_category(point_counts, document.get("categories") or [], point_count)
    # Both tools show images upright. Label Studio still writes the stored width and height.
    info = document.get("info")
    is_label_studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    is_upright = is_label_studio or document.get("licenses") == _CVAT_LICENSES
    frame = CoordinateFrame.UPRIGHT if is_upright else CoordinateFrame.UNKNOWN
    resolver = ImageResolver(path, _list_image_directories(path))
    for source_location, annotation, rows in faces:
        if annotation.get("category_id") != category_id:
            continue
        flags = rows[:, 2]
        is_labeled = flags != _UNLABELED
        points = np.where(is_labeled[:, None], rows[:, :2], np.nan)
        # Many face sets flag every point 1, which then carries no visibility information.
        visible = np.where(is_labeled, flags - _HIDDEN, np.nan) if _VISIBLE in flags else None
        with locate_errors(source_location):
            if (image := images.get(annotation["image_id"])) is None:
                raise ValueError(f"no image has the id {annotation['image_id']!r}")
            if is_label_studio:
                _validate_single_face(points, boxes_by_image[image["id"]])
            image_path = resolver.resolve(image["file_name"])
            size = parse_size(image.get("width"), image.get("height"))
        yield LabelRecord(source_location, image_path, points, visible, frame, size)
