import pytest

from tests.training.label_files import (
    FIVE_POINTS,
    IMAGE_NAME,
    POINTS,
    format_box,
    format_imglab,
    format_wflw,
    write_image,
    write_labels,
)
from training.datasets.custom import read_custom_dataset
from training.datasets.labels import DataError


@pytest.mark.parametrize(
    ("label_name", "image_name", "encoding"),
    [
        ("caf\u00e9.png", "cafe\u0301.png", "utf-8"),
        ("caf\u00e9.png", "caf\u00e9.png", "latin-1"),
        ("\u9854.png", "\u9854.png", "utf-8"),
        ("Set\\IMG.PNG", "set/img.png", "utf-8"),
        ("C:\\Users\\me\\a.png", "images/a.png", "utf-8"),
        ("../../media/upload/a.png", "images/a.png", "utf-8"),
    ],
)
def test_reader_resolves_image_name_from_other_system(tmp_path, label_name, image_name, encoding):
    image_path = write_image(tmp_path / image_name)
    text = format_imglab(format_box(FIVE_POINTS), name=label_name)
    (face,) = read_custom_dataset(write_labels(tmp_path / "a.xml", text, encoding))
    assert face.path.samefile(image_path)


def test_reader_rejects_image_in_two_directories(directory):
    write_image(directory / "images" / IMAGE_NAME)
    with pytest.raises(DataError, match="ambiguous"):
        read_custom_dataset(write_labels(directory / "a.txt", format_wflw(POINTS)))


def test_reader_rejects_two_external_paths_with_one_file_name(directory):
    text = "".join(format_wflw(POINTS, f"D:/{name}/{IMAGE_NAME}") for name in "ab")
    with pytest.raises(DataError, match=r"line 4.*ambiguous"):
        read_custom_dataset(write_labels(directory / "a.txt", text))
