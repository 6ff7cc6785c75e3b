from dataclasses import replace

import numpy as np
import pytest

from facealign_sdk import FaceAlignError, draw


def find_changed_pixels(first, second):
    """Return (N, 2) x and y."""
    return np.argwhere((first != second).any(2))[:, ::-1]


def test_draw_marks_each_landmark_on_copy(sample_image, face):
    annotated_image = draw(sample_image, [face])
    is_changed = (annotated_image != sample_image).any(2)
    x, y = face.landmarks.round().astype(int).T
    assert is_changed[y, x].all()
    assert not is_changed[200:].any()
    assert (draw(sample_image, [face], axes=True) != annotated_image).any()


def test_draw_is_independent_of_channel_order(sample_image, face):
    options = {"axes": True, "gaze": True, "openness": True}
    np.testing.assert_array_equal(
        draw(sample_image[..., ::-1], face, **options),
        draw(sample_image, face, **options)[..., ::-1],
    )


def test_draw_marks_iris_of_open_eye_only(sample_image, reference_face):
    landmarks = reference_face.landmarks.copy()
    landmarks[[43, 44]] = landmarks[[47, 46]]
    winking = replace(reference_face, landmarks=landmarks)
    irises = reference_face.five_points[:2]
    changed = find_changed_pixels(
        draw(sample_image, winking), draw(sample_image, replace(winking, irises=irises))
    )
    assert len(changed) > 10
    assert np.abs(changed - irises[0]).max() < 7


@pytest.mark.parametrize("offset", [(-4, 0), (4, 0), (0, -5), (0, 4)])
def test_draw_points_gaze_line_toward_iris_offset(sample_image, face, offset):
    face = replace(face, irises=face.five_points[:2] + np.float32(offset))
    changed = find_changed_pixels(draw(sample_image, face), draw(sample_image, face, gaze=True))
    assert (changed.mean(0) - face.irises.mean(0)) @ np.sign(offset) > 8


def test_draw_fills_gauge_in_proportion_to_openness(reference_face):
    def count_green_pixels(lip_drop):
        landmarks = reference_face.landmarks.copy()
        landmarks[65:68, 1] += lip_drop
        face = replace(reference_face, landmarks=landmarks)
        gauges = draw(np.zeros((300, 400), np.uint8), face, openness=True)[185:]
        return (gauges == (0, 255, 0)).all(2).sum()

    assert count_green_pixels(10) > count_green_pixels(0) + 15


def test_draw_rejects_landmark_array(sample_image, reference_landmarks):
    with pytest.raises(FaceAlignError, match="faces must contain Face"):
        draw(sample_image, reference_landmarks)
