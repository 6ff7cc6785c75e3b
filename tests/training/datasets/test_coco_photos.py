import pytest

from training.datasets.coco_photos import read_coco_backgrounds, read_coco_people


def test_backgrounds_omit_people_and_non_commercial_licenses(mesh_root):
    assert [photo.image_id for photo in read_coco_backgrounds(mesh_root)] == list("123456")


def test_people_have_boxes_in_pixels_of_resized_copy(mesh_root):
    (photo,) = read_coco_people(mesh_root)
    assert photo.valid.tolist() == [1, 0]
    x1, y1, x2, y2 = photo.boxes[0]
    assert ((x1 + x2) / 2, x2 - x1) == pytest.approx((80, 2.44 * 12))
    assert y1 < 48 < 54 < y2  # the eyes and the nose
    assert photo.boxes[1].tolist() == [10, 10, 20, 20]
