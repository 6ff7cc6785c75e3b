import numpy as np
import pytest

from facealign_sdk import read_image
from tests.training.label_files import (
    FIVE_POINTS,
    IMAGE_NAME,
    format_coco,
    make_annotation,
    write_image,
    write_labels,
)
from training import sheet


def run_sheet(directory, output_path, *options):
    points = FIVE_POINTS.copy()
    points[2] = np.nan
    write_labels(directory / "a.json", format_coco(make_annotation(points)))
    sheet.main(["a.json", "--data", str(directory), "--out", str(output_path), *options])


def test_sheet_replaces_only_its_own_output(directory):
    output_path = write_image(directory / "holiday.png")
    original = output_path.read_bytes()
    with pytest.raises(SystemExit, match="--overwrite"):
        run_sheet(directory, output_path)
    assert output_path.read_bytes() == original
    run_sheet(directory, output_path, "--overwrite")
    run_sheet(directory, output_path)
    assert read_image(output_path).shape == (256, 6 * 256, 3)


def test_sheet_never_replaces_labeled_image(directory):
    with pytest.raises(SystemExit, match="is a labeled image"):
        run_sheet(directory, directory / IMAGE_NAME, "--overwrite")
