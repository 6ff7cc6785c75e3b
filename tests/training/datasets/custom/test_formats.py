import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.training.label_files import (
    FIVE_POINTS,
    FORMATTERS,
    IMAGE_NAME,
    POINTS,
    format_box,
    format_coco,
    format_imglab,
    format_pts,
    make_annotation,
    write_image,
    write_labels,
)
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError


@pytest.mark.parametrize("name", FORMATTERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reader_returns_same_points_for_each_format(directory, name, encoding):
    (face,) = read_custom_dataset(
        write_labels(directory / name, FORMATTERS[name](POINTS), encoding)
    )
    assert face.path == directory / IMAGE_NAME
    assert face.weights is None
    np.testing.assert_array_equal(face.points, POINTS)


@pytest.mark.parametrize(
    ("name", "location"),
    [
        ("my face.pts", "line 52"),
        ("labels.xml", "line 3"),
        ("labels.json", "annotation 7"),
        ("labels.txt", "line 2"),
    ],
)
def test_reader_reports_location_of_bad_number(directory, name, location):
    text = FORMATTERS[name](POINTS).replace("97.0", '"x"' if name.endswith("json") else "97,0")
    with pytest.raises(DataError, match=f"{name}.*{location}"):
        read_custom_dataset(write_labels(directory / name, text))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "", "Expecting value"),
        ("a.json", "[]", "Label Studio, export as COCO"),
        ("a.json", '{"images": []}', "'annotations' is missing"),
        ("a.json", '{"images": [], "annotations": [3]}', "int"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS, image_id=2)), "no image has the id 2"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS, keypoints=[1, 2, 0.9])), "not 0.9"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS / 200)), "in pixels"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS + 300)), "every point is outside"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS), size=(480, 400)), r"\(480, 400\)"),
        ("a.json", format_coco(make_annotation(FIVE_POINTS), name="b.png"), "b.png is missing"),
        (
            "a.json",
            format_coco(make_annotation(FIVE_POINTS), name="a.json"),
            "cannot read the image",
        ),
        (
            "a.json",
            format_coco(make_annotation(FIVE_POINTS), make_annotation(POINTS)),
            "5 points, not 98",
        ),
        ("a.json", format_coco(images=[{"id": 1}, {"id": 1, "file_name": "b"}]), "two images"),
        ("a.xml", "<annotations/>", "CVAT, export as COCO"),
        ("a.xml", "<dataset><images>", "no element found"),
        ("a.xml", format_imglab(format_box(FIVE_POINTS, "abcdd")), "two parts named 'd'"),
        ("a.xml", format_imglab(format_box(FIVE_POINTS, attributes="ignore='maybe'")), "'maybe'"),
        (
            "a.xml",
            format_imglab(format_box(FIVE_POINTS, "abcde"), format_box(FIVE_POINTS, "zbcde")),
            r"line 8.*\['z'\].*line 3",
        ),
        (
            "a.xml",
            format_imglab(
                format_box(FIVE_POINTS),
                format_box(FIVE_POINTS[1:]),
                comment="NaturalIntelligence/imglab",
            ),
            "4 of 5 parts",
        ),
        ("a.xml", format_imglab("<box/>"), "no labeled face"),
        ("a.txt", "1 2 3 a.png", "not 4 fields"),
        ("a.csv", "", "expected a directory"),
    ],
    ids=lambda value: value[:24],
)
def test_reader_rejects_invalid_file_with_cause(directory, name, text, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read_custom_dataset(write_labels(directory / name, text))


@given(
    jitter=arrays(np.float32, (5, 2), elements=st.integers(-40, 40).map(lambda value: value / 8)),
    unlabeled_indices=st.sets(st.integers(0, 4), min_size=1, max_size=2),
)
def test_reader_gives_unlabeled_point_nan_and_zero_weight(
    tmp_path_factory, jitter, unlabeled_indices
):
    directory = write_image(tmp_path_factory.mktemp("labels") / IMAGE_NAME).parent
    points = FIVE_POINTS + jitter
    points[list(unlabeled_indices)] = np.nan
    texts = {
        "my face.pts": format_pts(points),
        "labels.xml": format_imglab(format_box(points), format_box(FIVE_POINTS)),
        "labels.json": format_coco(make_annotation(points)),
    }
    for name, text in texts.items():
        face = read_custom_dataset(write_labels(directory / name, text))[0]
        np.testing.assert_array_equal(face.points, points)
        assert face.weights.tolist() == [index not in unlabeled_indices for index in range(5)]


def test_reader_skips_face_with_one_labeled_point(directory, caplog):
    sparse = make_annotation(FIVE_POINTS, id=8, keypoints=[5, 5, 2] + [0] * 12)
    labels = write_labels(directory / "a.json", format_coco(sparse, make_annotation(FIVE_POINTS)))
    assert len(read_custom_dataset(labels)) == 1
    assert "annotation 8: skipped" in caplog.text


@pytest.mark.parametrize("flag", ["1", "true", "True"])
def test_imglab_skips_ignored_and_empty_boxes(directory, flag):
    ignored = format_box(FIVE_POINTS + 9, attributes=f"ignore='{flag}'")
    text = format_imglab(ignored, "<box/>", format_box(FIVE_POINTS, attributes="ignore='false'"))
    (face,) = read_custom_dataset(write_labels(directory / "a.xml", text))
    np.testing.assert_array_equal(face.points, FIVE_POINTS)
