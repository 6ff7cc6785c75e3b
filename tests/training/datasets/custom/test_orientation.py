import numpy as np
import pytest
from PIL import Image

from facealign_sdk import read_image
from tests.training.label_files import (
    CVAT_HEADER,
    FIVE_POINTS,
    IMAGE_SIZE,
    LABEL_STUDIO_HEADER,
    format_box,
    format_coco,
    format_imglab,
    make_annotation,
    write_image,
    write_labels,
)
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_imglab_points_follow_pixels_through_exif_orientation(tmp_path, orientation, suffix):
    stored = np.zeros((*IMAGE_SIZE[::-1], 3), np.uint8)
    levels = [50, 100, 150, 200, 250]
    for (x, y), level in zip(FIVE_POINTS.astype(int), levels, strict=True):
        stored[y - 5 : y + 6, x - 5 : x + 6] = level
    path = write_image(tmp_path / f"a{suffix}", orientation, Image.fromarray(stored))
    text = format_imglab(
        format_box(FIVE_POINTS), name=path.name, attributes="width='240' height='200'"
    )
    (face,) = read_custom_dataset(write_labels(tmp_path / "a.xml", text))
    for offset in (-5, 5):  # opposite corners of each square, so an error of one pixel fails
        x, y = face.points.astype(int).T + offset
        np.testing.assert_allclose(read_image(path)[y, x, 0], levels, atol=5)


@pytest.mark.parametrize(
    ("orientation", "size", "header"),
    [(6, IMAGE_SIZE[::-1], {}), (3, IMAGE_SIZE, CVAT_HEADER), (6, IMAGE_SIZE, LABEL_STUDIO_HEADER)],
)
def test_coco_points_stay_upright_if_tool_applied_orientation(tmp_path, orientation, size, header):
    write_image(tmp_path / "a.jpg", orientation)
    text = format_coco(make_annotation(FIVE_POINTS), name="a.jpg", size=size, **header)
    (face,) = read_custom_dataset(write_labels(tmp_path / "a.json", text))
    np.testing.assert_array_equal(face.points, FIVE_POINTS)


def test_imglab_points_stay_upright_from_browser_tool(tmp_path):
    write_image(tmp_path / "a.jpg", 6)
    text = format_imglab(
        format_box(FIVE_POINTS), name="a.jpg", comment="NaturalIntelligence/imglab"
    )
    (face,) = read_custom_dataset(write_labels(tmp_path / "a.xml", text))
    np.testing.assert_array_equal(face.points, FIVE_POINTS)


@pytest.mark.parametrize(("orientation", "size"), [(6, IMAGE_SIZE), (6, (0, 0)), (3, IMAGE_SIZE)])
def test_coco_rejects_ambiguous_orientation(tmp_path, orientation, size):
    write_image(tmp_path / "a.jpg", orientation)
    text = format_coco(make_annotation(FIVE_POINTS), name="a.jpg", size=size)
    with pytest.raises(
        DataError, match=rf"annotation 7.*a\.jpg has EXIF orientation {orientation}"
    ):
        read_custom_dataset(write_labels(tmp_path / "a.json", text))
