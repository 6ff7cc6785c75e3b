import pytest

from tests.training.label_files import FIVE_POINTS, format_pts, write_image, write_labels
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError


@pytest.mark.parametrize(
    ("pts_name", "image_names"),
    [
        ("IMG_7.pts", ["IMG_7.tif", "IMG.jpg"]),
        ("IMG_7.pts", ["IMG.jpg"]),
        ("a.png.0.pts", ["a.png", "a.jpg"]),
        ("a.png.pts", ["a.png", "a.jpg"]),
        *(("a.pts", [f"a.{suffix}"]) for suffix in ("pgm", "ppm", "avif", "heic", "JPG")),
    ],
)
def test_pts_labels_first_listed_image(tmp_path, pts_name, image_names):
    paths = [write_image(tmp_path / name) for name in image_names]
    (face,) = read_custom_dataset(write_labels(tmp_path / pts_name, format_pts(FIVE_POINTS)))
    assert face.path == paths[0]


@pytest.mark.parametrize(
    ("image_names", "cause"),
    [
        (["a_1.jpg", "a_1.png"], r"ambiguous.*a_1\.jpg and .*a_1\.png"),
        (["a_1.ico", "a.jpg"], "format"),
        ([], "missing"),
    ],
)
def test_pts_rejects_unclear_image(tmp_path, image_names, cause):
    for name in image_names:
        write_image(tmp_path / name)
    with pytest.raises(DataError, match=rf"a_1\.pts.*{cause}"):
        read_custom_dataset(write_labels(tmp_path / "a_1.pts", format_pts(FIVE_POINTS)))


def test_pts_follows_symlink_once_and_skips_hidden_files(tmp_path):
    write_image(tmp_path / "external/a.png")
    external = write_labels(tmp_path / "external/a.pts", format_pts(FIVE_POINTS))
    source = write_labels(tmp_path / "train/._a.pts", "AppleDouble")
    (source / "link").symlink_to(external)
    (external / "cycle").symlink_to(source)
    assert [face.path for face in read_custom_dataset(source)] == [source / "link/a.png"]
