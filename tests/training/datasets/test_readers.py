import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from training.datasets import readers
from training.datasets.labels import DataError

numbers = st.floats(-1000, 1000, width=32)


@given(
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=70),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_read_pts_accepts_newlines_and_encodings(tmp_path_factory, points, newline, encoding):
    lines = ["version: 1", f"n_points:  {len(points)}", "{", *(f"{x}\t{y}" for x, y in points), "}"]
    path = tmp_path_factory.getbasetemp() / "face.pts"
    path.write_bytes(newline.join(lines).encode(encoding))
    np.testing.assert_array_equal(readers.read_pts(path), np.float32(points))


@pytest.mark.parametrize("text", ["", "n_points: 2\n{\n1 2\n}", "n_points: 1\n{\n1,5 2,5\n}"])
def test_read_pts_names_malformed_file(tmp_path, text):
    (tmp_path / "bad.pts").write_text(text)
    with pytest.raises(DataError, match=r"bad\.pts"):
        readers.read_pts(tmp_path / "bad.pts")


def test_read_merl_rav_distinguishes_occluded_and_unlabeled_points(tmp_path):
    (directory := tmp_path / "merl-rav/left/trainset").mkdir(parents=True)
    Image.new("L", (9, 9)).save(directory / "a.webp")
    (directory / "a.pts").write_text("version: 1\nn_points: 3\n{\n5 6\n-7 -8\n-1 -1\n}")
    (face,) = readers.read_merl_rav(tmp_path, poses=("left",))
    np.testing.assert_array_equal(face.points, [[4, 5], [6, 7], [np.nan] * 2])
    assert face.visible.tolist() == [1, 0, 0]


def test_read_wider_skips_missing_images_and_empty_boxes(tmp_path):
    (directory := tmp_path / "wider/WIDER_train/images/0--A").mkdir(parents=True)
    Image.new("L", (9, 9)).save(directory / "b.webp")
    (labels := tmp_path / "wider/wider_face_split").mkdir()
    rows = [
        "0--A/a.jpg",
        "0",
        "0 " * 10,
        "0--A/b.jpg",
        "2",
        "1 2 10 20 0 0 0 1 0 0",
        "5 5 0 3 0 0 0 0 0 0",
    ]
    (labels / "wider_face_train_bbx_gt.txt").write_text("\r\n".join(rows))
    (annotation,) = readers.read_wider(tmp_path)
    assert (annotation.boxes.tolist(), annotation.valid.tolist()) == ([[1, 6, 11, 22]], [0])
