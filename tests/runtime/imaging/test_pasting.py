from dataclasses import replace

import cv2
import numpy as np
import pytest

from facealign_sdk import FaceAlignError, align_crop, create_mask, paste_crop


@pytest.mark.parametrize("size", [200, 700])
def test_paste_crop_restores_image_from_unedited_crop(sample_image, reference_face, size):
    crop, matrix = align_crop(sample_image, reference_face, size, template="ffhq", border="edge")
    result = paste_crop(sample_image, crop, matrix)
    assert not np.shares_memory(result, sample_image)
    face_window = np.s_[70:180, 170:280]
    assert cv2.absdiff(result, sample_image)[face_window].mean() < 4
    shift, _ = cv2.phaseCorrelate(*(image[face_window].mean(2) for image in (result, sample_image)))
    assert np.hypot(*shift) < 0.1


def test_paste_crop_changes_only_visible_face(reference_face):
    face = replace(reference_face, visible=np.arange(68) < 48)
    image = np.zeros((300, 400, 3), np.uint8)
    crop, matrix = align_crop(image, face, 128, template="ffhq")
    result = paste_crop(image, crop + 200, matrix, face=face)
    np.testing.assert_allclose(result[..., 0], 200 * create_mask(face, image.shape), atol=1)
    assert result[100, 225, 0] == 200
    assert result[146, 224, 0] == 0


def test_paste_crop_feathers_border_of_crop():
    image = np.zeros((300, 300, 3), np.uint8)
    crop = np.full((100, 200, 3), 255, np.uint8)
    matrix = [[1, 0, -50], [0, 1, -20]]
    expected = image.copy()
    expected[20:120, 50:250] = 255
    np.testing.assert_array_equal(paste_crop(image, crop, matrix, feather=0), expected)
    row = paste_crop(image, crop, matrix)[70, :150, 0].astype(int)
    assert (row[49], row[60]) == (0, 255)
    assert np.diff(row).max() < 100


def test_paste_crop_does_not_alias_fine_crop():
    stripes = np.zeros((530, 530), np.uint8)
    stripes[:, ::2] = 255
    result = paste_crop(np.zeros((100, 100), np.uint8), stripes, [[5.3, 0, 0], [0, 5.3, 0]])
    assert result[10:90, 10:90].std() < 20


def test_paste_crop_ignores_crop_outside_image(sample_image):
    result = paste_crop(sample_image, sample_image, [[1, 0, 900], [0, 1, 0]])
    np.testing.assert_array_equal(result, sample_image)


@pytest.mark.parametrize("matrix", [np.zeros((2, 3)), np.eye(3), "a", np.full((2, 3), np.nan)])
def test_paste_crop_rejects_invalid_matrix(sample_image, matrix):
    with pytest.raises(FaceAlignError, match="matrix must"):
        paste_crop(sample_image, sample_image, matrix)
