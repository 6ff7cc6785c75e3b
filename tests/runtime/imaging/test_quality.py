from dataclasses import replace

import cv2
import numpy as np
import pytest

from facealign_sdk import Face, FaceAlignError, Pose, measure_quality


def cover_lower_face(image):
    covered_image = image.copy()
    covered_image[115:190, 160:290] = (40, 90, 160)
    return covered_image


def upscale_thumbnail(image):
    return cv2.resize(cv2.resize(image, (100, 75), interpolation=cv2.INTER_AREA), (400, 300))


@pytest.mark.parametrize(
    ("degrade_image", "component"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 2), "sharpness"),
        (upscale_thumbnail, "sharpness"),
        (lambda image: image // 4, "exposure"),
        (lambda image: cv2.convertScaleAbs(image, alpha=2.5), "exposure"),
        (lambda image: image[:, :225], "visible_fraction"),
        (cover_lower_face, "visible_fraction"),
    ],
)
def test_quality_falls_for_degraded_image(
    aligner, sample_image, reference_face, degrade_image, component
):
    original, degraded = (
        measure_quality(image, aligner.detect(image, [reference_face.box])[0])
        for image in (sample_image, degrade_image(sample_image))
    )
    assert degraded.score < 0.5 < original.score
    assert getattr(degraded, component) < getattr(original, component) - 0.3


def test_sharpness_is_independent_of_contrast(sample_image, reference_face):
    expected = measure_quality(sample_image, reference_face).sharpness
    actual = measure_quality(sample_image // 2, reference_face).sharpness
    assert actual == pytest.approx(expected, abs=0.03)


def test_exposure_is_high_for_dark_skin_with_highlights(sample_image, reference_face):
    image = sample_image // 3
    image[140:150, 210:240] = sample_image[140:150, 210:240]  # the teeth
    assert measure_quality(image, reference_face).exposure > 0.95


def test_quality_is_independent_of_channel_order(sample_image, reference_face):
    expected = measure_quality(sample_image, reference_face)
    assert measure_quality(sample_image[..., ::-1], reference_face) == expected


def test_score_allows_for_self_occlusion_in_profile(sample_image, reference_face):
    frontal = replace(reference_face, visible=np.arange(68) % 5 < 3)
    profile = replace(frontal, pose=Pose(75, 0, 0, np.eye(4, dtype=np.float32)))
    assert measure_quality(sample_image, frontal).score < 0.4
    assert measure_quality(sample_image, profile).score > 0.6
    assert measure_quality(sample_image, profile).visible_fraction == pytest.approx(42 / 68)


def test_score_is_low_for_cut_face_with_all_features_inside(sample_image, reference_face):
    landmarks = reference_face.landmarks.copy()
    landmarks[10:17, 0] += 100  # the wide cheek of a turned face
    turned_face = replace(reference_face, landmarks=landmarks)
    assert measure_quality(sample_image, turned_face).score > 0.6
    assert measure_quality(sample_image[:, :275], turned_face).score < 0.2


def test_score_is_zero_for_flat_image_or_face_outside_image(sample_image, reference_face):
    outside = Face(reference_face.landmarks + 1000, reference_face.box + 1000)
    assert set(measure_quality(sample_image, outside).to_dict().values()) == {0}
    assert measure_quality(np.full_like(sample_image, 128), reference_face).score == 0


def test_measure_quality_rejects_list_of_faces(sample_image, reference_face):
    with pytest.raises(FaceAlignError, match="face must be one Face, not list"):
        measure_quality(sample_image, [reference_face])
