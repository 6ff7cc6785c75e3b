"""What takes a `Face` also takes one with MediaPipe's 478 points."""

import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

from facealign_sdk import (
    Aligner,
    EventDetector,
    Face,
    FaceAlignError,
    Tracker,
    align_crop,
    anonymize,
    create_mask,
    draw,
    measure_quality,
    paste_crop,
)
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.imaging.templates import CROP_TEMPLATES
from facealign_sdk.markup import IBUG68, MESH478, Markup

FOREHEAD_INDEX = 151


@pytest.fixture(scope="module")
def dlib_face(reference_landmarks):
    return Face(reference_landmarks, compute_bounding_box(reference_landmarks))


def close_eyes(face, lids):
    landmarks = face.landmarks.copy()
    upper, lower = np.transpose(lids)
    landmarks[upper] = landmarks[lower]
    return replace(face, landmarks=landmarks)


def get_pixel(image, point):
    return image[round(point[1]), round(point[0])]


def test_to_ibug68_matches_dlib(mesh_face, dlib_face):
    view = mesh_face.to_ibug68()
    errors = np.linalg.norm(view.landmarks - dlib_face.landmarks, axis=1)
    assert errors[17:].max() < 5
    assert errors[:17].mean() < 5
    assert view.markup == IBUG68
    np.testing.assert_array_equal(view.box, compute_bounding_box(view.landmarks))
    np.testing.assert_array_equal(view.irises, mesh_face.irises)
    assert view.depth.argmin() == 30  # the nose tip
    assert abs(view.depth.mean()) < 1e-3


def test_to_ibug68_selects_visibility(mesh_face):
    view = replace(mesh_face, visible=np.arange(478) != 263).to_ibug68()
    assert np.flatnonzero(~view.visible).tolist() == [45]


def test_to_ibug68_keeps_68_point_face(dlib_face):
    assert dlib_face.to_ibug68() is dlib_face


def test_to_ibug68_rejects_markup_without_view(dlib_face):
    with pytest.raises(FaceAlignError, match="ibug68"):
        replace(dlib_face, markup=Markup(IBUG68.mirror)).to_ibug68()


def test_five_points_match_dlib(mesh_face, dlib_face):
    np.testing.assert_allclose(mesh_face.five_points, dlib_face.five_points, atol=3)


def test_irises_follow_landmarks(mesh_face, dlib_face):
    np.testing.assert_allclose(mesh_face.irises, dlib_face.five_points[:2], atol=2)
    moved_face = replace(mesh_face, landmarks=mesh_face.landmarks + 10)
    np.testing.assert_allclose(moved_face.irises, mesh_face.irises + 10)
    assert not moved_face.irises.flags.writeable


def test_stored_face_names_markup_and_round_trips(mesh_face):
    values = json.loads(json.dumps(mesh_face.to_dict()))
    assert values["markup"] == "mediapipe478"
    assert Face.from_dict(values) == mesh_face
    assert pickle.loads(pickle.dumps(mesh_face)) == mesh_face


def test_gaze_is_near_zero_for_eye_contact_and_follows_irises(mesh_face):
    assert np.hypot(mesh_face.gaze.yaw, mesh_face.gaze.pitch) < 8
    landmarks = mesh_face.landmarks.copy()
    landmarks[468:, 0] -= 3
    assert replace(mesh_face, landmarks=landmarks).gaze.yaw > 15


def test_eye_openness_separates_eyes(mesh_face):
    right, left = close_eyes(mesh_face, MESH478.lids[:2]).eye_openness
    assert right == 0
    assert 0.7 < left < 1.2


def test_event_detector_reports_blink(mesh_face):
    detector = EventDetector()
    faces = [mesh_face] * 3 + [close_eyes(mesh_face, MESH478.lids)] * 2 + [mesh_face]
    events = [e for index, face in enumerate(faces) for e in detector.update([face], index / 10)]
    assert [(event.kind, event.start, event.end) for event in events] == [("blink", 0.3, 0.5)]


@pytest.mark.parametrize("template", CROP_TEMPLATES)
def test_align_crop_frames_like_68_points(sample_image, mesh_face, dlib_face, template):
    actual, expected = (
        cv2.transform(
            dlib_face.landmarks[None], align_crop(sample_image, face, 112, template=template)[1]
        )
        for face in (mesh_face, dlib_face)
    )
    assert np.abs(actual - expected).mean() < 2


def test_create_mask_ends_at_face_oval(sample_image, mesh_face):
    mask = create_mask(mesh_face, sample_image.shape, feather=0)
    assert mask.sum() == pytest.approx(cv2.contourArea(mesh_face.region("face_oval")), rel=0.03)


def test_paste_crop_changes_forehead_but_not_background(sample_image, mesh_face):
    crop, matrix = align_crop(sample_image, mesh_face, 256, template="ffhq")
    result = paste_crop(sample_image, np.zeros_like(crop), matrix, mesh_face)
    assert not get_pixel(result, mesh_face.landmarks[FOREHEAD_INDEX]).any()
    np.testing.assert_array_equal(result[200:], sample_image[200:])


def test_measure_quality_agrees_with_68_points(sample_image, mesh_face, dlib_face):
    image = cv2.GaussianBlur(sample_image, (0, 0), 0.7)
    expected = measure_quality(image, dlib_face).sharpness
    assert measure_quality(image, mesh_face).sharpness == pytest.approx(expected, abs=0.03)


def test_anonymize_covers_every_landmark(sample_image, mesh_face):
    result = anonymize(sample_image, "fill", faces=mesh_face)
    assert not any(get_pixel(result, point).any() for point in mesh_face.landmarks)


@pytest.mark.parametrize(("scale", "has_edges"), [(1, False), (4, True)])
def test_draw_adds_edges_to_large_mesh_only(mesh_face, scale, has_edges):
    face = replace(mesh_face, landmarks=mesh_face.landmarks * scale, box=mesh_face.box * scale)
    image = draw(np.zeros((1200, 1600, 3), np.uint8), face)
    assert get_pixel(image, face.landmarks[FOREHEAD_INDEX])[1] > 100
    assert get_pixel(image, face.landmarks[[FOREHEAD_INDEX, 9]].mean(0)).any() == has_edges


def test_mesh_model_agrees_with_mediapipe_when_tracked(sample_image, mesh_face):
    tracker = Tracker(Aligner("mesh"))
    tracker.update(sample_image)
    (face,) = tracker.update(sample_image)
    assert np.abs(face.landmarks - mesh_face.landmarks).mean() < 1.5
    assert np.abs(face.depth - mesh_face.depth).mean() < 2
    np.testing.assert_allclose(face.irises, mesh_face.irises, atol=1.5)
    assert np.hypot(face.gaze.yaw, face.gaze.pitch) < 10
    assert (face.eye_openness > 0.6).all()
