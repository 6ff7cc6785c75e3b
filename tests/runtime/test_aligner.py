import cv2
import numpy as np
import pytest

from benchmarks.metrics import compute_nme, match_face
from benchmarks.scenes import Scene, render_face_grid, render_scene
from facealign_sdk import Aligner, FaceAlignError
from facealign_sdk.geometry import flip_landmarks
from facealign_sdk.markup import IBUG68

BOX = (178, 85, 270, 178)


@pytest.mark.parametrize("model", ["fast", "default", "accurate", "paper"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_detect_matches_reference_landmarks(sample_image, reference_landmarks, model, precision):
    (face,) = Aligner(model, precision).detect(sample_image)
    assert (face.landmarks.shape, face.landmarks.dtype) == ((68, 2), np.float32)
    assert compute_nme(face.landmarks, reference_landmarks) < 4.5
    eyes_and_nose = [[203, 101], [246, 104], [225, 127]]
    np.testing.assert_allclose(face.five_points[:3], eyes_and_nose, atol=3)
    np.testing.assert_array_equal(face.box, [*face.landmarks.min(0), *face.landmarks.max(0)])
    assert 0.5 < face.score <= 1


@pytest.mark.parametrize("model", ["default", "paper"])
def test_detect_ignores_channel_order(sample_image, model):
    aligner = Aligner(model)
    assert aligner.detect(cv2.cvtColor(sample_image, cv2.COLOR_RGB2BGR)) == aligner.detect(
        sample_image
    )


def test_detect_is_equivariant_under_flip(aligner, sample_image, face):
    (other,) = aligner.detect(sample_image[:, ::-1])
    assert (
        compute_nme(
            flip_landmarks(other.landmarks, IBUG68.mirror, sample_image.shape[1]), face.landmarks
        )
        < 2.5
    )
    angles = -other.pose.yaw, other.pose.pitch, -other.pose.roll
    assert angles == pytest.approx((face.pose.yaw, face.pose.pitch, face.pose.roll), abs=4)


def test_pose_roll_is_clockwise_and_matrix_projects_mean_face(aligner, sample_image, face):
    (rotated,) = aligner.detect(
        render_scene(Scene(sample_image, face.landmarks), 120, roll=30).image
    )
    assert rotated.pose.roll - face.pose.roll == pytest.approx(30, abs=3)
    projected = np.c_[aligner.mean_face, np.ones(68)] @ rotated.pose.matrix[:2].T
    assert compute_nme(projected, rotated.landmarks) < 12


def test_paper_model_returns_none_for_unsupported_fields(sample_image):
    (face,) = Aligner("paper").detect(sample_image, [BOX])
    assert (face.score, face.confidence, face.visible, face.pose, face.irises) == (None,) * 5


def test_detect_returns_one_face_per_box_in_order(sample_image):
    wall, actual, outside = Aligner(max_faces=1).detect(
        sample_image, [(300, 10, 380, 90), BOX, (900, 900, 999, 999)]
    )
    assert max(wall.score, outside.score) < 0.1 < 0.9 < actual.score
    assert not outside.visible.any()
    assert Aligner().detect(sample_image, []) == []


@pytest.mark.parametrize("box", [(178, 52, 270, 178), (155, 62, 293, 201), (189, 96, 281, 189)])
def test_detect_is_insensitive_to_box_style(aligner, sample_image, face, box):
    assert (
        compute_nme(aligner.detect(sample_image, np.array([box]))[0].landmarks, face.landmarks)
        < 1.5
    )


def test_visible_is_false_outside_image_and_under_occluder(aligner, sample_image, face):
    assert face.visible.mean() > 0.9
    (cropped,) = aligner.detect(sample_image[:160], [BOX])
    assert not cropped.visible[cropped.landmarks[:, 1] > 160].any()
    covered = sample_image.copy()
    covered[130:175, 192:258] = sample_image[250:295, 92:158]
    (masked,), lips = aligner.detect(covered, [BOX]), list(IBUG68.regions["inner_lips"])
    assert not masked.visible[lips].any()
    assert masked.confidence[lips].mean() < face.confidence[lips].mean()


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (1, 5000), (5000, 2), (480, 640), (33, 47)])
def test_detect_returns_no_face_for_blank_image(aligner, shape):
    assert aligner.detect(np.full(shape, 128, np.uint8)) == []


def test_detect_returns_each_face_of_crowd_once(aligner, sample_image, face):
    pixels, shapes = render_face_grid([Scene(sample_image, face.landmarks)], 30)
    faces = aligner.detect(pixels)
    assert len(faces) == len({match_face(faces, points) for points in shapes} - {None}) == 30


def test_detect_applies_size_score_and_count_limits(sample_image):
    pair = np.hstack((np.pad(sample_image[::2, ::2], ((0, 150), (0, 0), (0, 0))), sample_image))
    large, small = Aligner().detect(pair)
    assert large.size > 70 > small.size
    (largest,) = Aligner(max_faces=1).detect(pair)
    assert compute_nme(largest.landmarks, large.landmarks) < 1.5
    assert len(Aligner(max_faces=2).detect(pair)) == 2
    assert [face.size > 70 for face in Aligner(min_face_size=70).detect(pair)] == [True]
    assert Aligner(min_score=1).detect(pair) == []


@pytest.mark.parametrize("quarter_turn_count", range(4))
def test_any_rotation_returns_points_in_image_frame(sample_image, face, quarter_turn_count):
    scene = render_scene(
        Scene(sample_image, face.landmarks), 100, roll=90 * quarter_turn_count, center=250 + 200j
    )
    aligner = Aligner(any_rotation=True)
    for (actual,) in (aligner.detect(scene.image), aligner.detect(scene.image, [scene.box])):
        assert compute_nme(actual.landmarks, scene.points) < 2


@pytest.mark.parametrize("model", ["fast", "default", "accurate", "projected-3d"])
def test_irises_lie_at_eye_centers_of_frontal_gaze(sample_image, reference_landmarks, model):
    (face,) = Aligner(model).detect(sample_image)
    eyes = [reference_landmarks[list(indices)].mean(0) for indices in IBUG68.five_points[:2]]
    np.testing.assert_allclose(face.irises, eyes, atol=2)


def test_detect_finds_small_face_in_front_of_large_one(aligner, sample_image, reference_landmarks):
    large = render_scene(Scene(sample_image, reference_landmarks), 160)
    head = Scene(sample_image[70:185, 175:275], reference_landmarks - np.float32((175, 70)))
    small = render_scene(head, 70, center=375 + 305j, background=large.image)
    faces = aligner.detect(small.image)
    assert [match_face([face], small.points) is not None for face in faces] == [False, True]


@pytest.mark.parametrize(("face_size", "image_size"), [(18, (32, 32)), (70, (8000, 1000))])
def test_default_min_face_size_suits_avatar_and_panorama(
    aligner, sample_image, reference_landmarks, face_size, image_size
):
    scene = render_scene(Scene(sample_image, reference_landmarks), face_size, image_size)
    assert match_face(aligner.detect(scene.image), scene.points)


def test_detect_returns_no_upright_points_for_upside_down_face(aligner, sample_image):
    assert all(abs(face.pose.roll) > 150 for face in aligner.detect(sample_image[::-1, ::-1]))


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([(10, 10, 10, 50)], "empty"),
        ([(85, 270, 178, 178)], "face_recognition"),
        ([(0, 0, np.nan, 5)], "finite"),
        ([(0, 0, np.inf, 5)], "finite"),
        ([(0.2, 0.2, 0.6, 0.7)], "pixels"),
        (BOX, "list of"),
        ([(1, 2, 3)], "list of"),
    ],
)
def test_detect_rejects_invalid_boxes(aligner, sample_image, boxes, cause):
    with pytest.raises(FaceAlignError, match=cause):
        aligner.detect(sample_image, boxes)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "large"},
        {"model": "detector"},
        {"precision": "fp16"},
        {"threads": 0},
        {"min_score": 50},
        {"min_face_size": float("nan")},
        {"max_faces": 1.5},
        {"providers": ["AbacusExecutionProvider"]},
        {"min_size": 40},
    ],
)
def test_aligner_rejects_invalid_options(options):
    with pytest.raises(FaceAlignError, match=next(iter(options)).removesuffix("s")):
        Aligner(**options)
