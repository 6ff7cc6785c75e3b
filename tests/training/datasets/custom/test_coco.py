import numpy as np
import pytest

from tests.training.label_files import (
    CVAT_HEADER,
    FIVE_POINTS,
    IMAGE_NAME,
    LABEL_STUDIO_HEADER,
    POINTS,
    format_coco,
    make_annotation,
    write_image,
    write_labels,
)
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError


@pytest.mark.parametrize("subset", ["default", "my_train"])
def test_coco_finds_images_of_cvat_subset(tmp_path, subset):
    paths = {
        name: write_image(tmp_path / "images" / name / IMAGE_NAME)
        for name in ("default", "my_train")
    }
    text = format_coco(make_annotation(FIVE_POINTS), **CVAT_HEADER)
    labels = write_labels(tmp_path / f"annotations/person_keypoints_{subset}.json", text)
    assert read_custom_dataset(labels)[0].path == paths[subset]


def test_coco_flags_give_visibility(directory):
    keypoints = np.c_[FIVE_POINTS, (2, 1, 0, 2, 2)].ravel().tolist()
    text = format_coco(make_annotation(FIVE_POINTS, keypoints=keypoints))
    (face,) = read_custom_dataset(write_labels(directory / "a.json", text))
    np.testing.assert_array_equal(face.visible, [1, 0, np.nan, 1, 1])
    assert np.isnan(face.points[2]).all()


def write_label_studio_export(directory, points, boxes):
    annotations = [
        {"id": index, "image_id": 1, "category_id": 0, "bbox": box}
        for index, box in enumerate(boxes)
    ]
    text = format_coco(*annotations, make_annotation(points), **LABEL_STUDIO_HEADER)
    return write_labels(directory / "result.json", text)


def test_coco_skips_label_studio_boxes(directory):
    labels = write_label_studio_export(directory, FIVE_POINTS, [[20, 20, 80, 90], [25, 35, 10, 10]])
    (face,) = read_custom_dataset(labels)
    np.testing.assert_array_equal(face.points, FIVE_POINTS)


def test_coco_rejects_faces_merged_by_label_studio(directory):
    merged = np.vstack((FIVE_POINTS[:3], FIVE_POINTS[3:] + np.array((120, 0))))
    labels = write_label_studio_export(directory, merged, [[20, 20, 80, 90], [140, 20, 80, 90]])
    with pytest.raises(DataError, match="merges the faces"):
        read_custom_dataset(labels)


def write_categories(directory, second_name):
    text = format_coco(
        make_annotation(FIVE_POINTS + 9),
        make_annotation(FIVE_POINTS, category_id=2),
        make_annotation(POINTS, category_id=3),
        categories=[
            {"id": index, "name": name}
            for index, name in enumerate(("paw", second_name, "mesh"), 1)
        ],
    )
    return write_labels(directory / "a.json", text)


@pytest.mark.parametrize(
    ("point_count", "expected"), [(98, POINTS), (5, FIVE_POINTS), (None, FIVE_POINTS)]
)
def test_coco_selects_category_by_point_count_then_name(directory, point_count, expected):
    (face,) = read_custom_dataset(write_categories(directory, "Face"), point_count)
    np.testing.assert_array_equal(face.points, expected)


def test_coco_rejects_ambiguous_categories(directory):
    with pytest.raises(DataError, match=r"'paw' \(5 points\), 'head'"):
        read_custom_dataset(write_categories(directory, "head"), 5)
