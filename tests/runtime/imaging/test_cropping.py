import cv2
import dlib
import numpy as np
import pytest
from skimage.transform import SimilarityTransform

from facealign_sdk import Face, FaceAlignError, align_crop
from facealign_sdk.geometry import compute_bounding_box

ARCFACE_POINTS = [
    [38.2946, 51.6963],
    [73.5318, 51.5014],
    [56.0252, 71.7366],
    [41.5493, 92.3655],
    [70.7299, 92.2041],
]


def make_face(points):
    points = np.asarray(points, np.float32)
    return Face(points, compute_bounding_box(points))


def transform_points(points, matrix):
    return np.c_[points, np.ones(len(points))] @ matrix.T


@pytest.mark.parametrize("size", [112, 224])
def test_arcface_template_matches_similarity_estimate(sample_image, face, size):
    reference = SimilarityTransform.from_estimate(
        face.five_points, np.array(ARCFACE_POINTS) * size / 112
    )
    np.testing.assert_allclose(
        align_crop(sample_image, face, size)[1], reference.params[:2], atol=1e-2
    )


def test_dlib_template_matches_get_face_chip(sample_image, face):
    points = face.landmarks.round()
    shape = dlib.full_object_detection(
        dlib.rectangle(0, 0, 9, 9), [dlib.point(*map(int, point)) for point in points]
    )
    reference = dlib.get_face_chip(sample_image.copy(), shape, 150, 0.25)
    crop = align_crop(sample_image, make_face(points), 150, template="dlib")[0]
    shift = cv2.phaseCorrelate(*(image.mean(2) for image in (crop, reference)))[0]
    assert np.hypot(*shift) < 0.3
    assert np.abs(crop - reference.astype(int)).mean() < 2


def test_ffhq_template_matches_published_formula(sample_image, face):
    left, right, _, *corners = face.five_points
    eyes = (left + right) / 2
    across = right - left
    down = np.mean(corners, 0) - eyes
    x = across - np.flipud(down) * (-1, 1)
    x *= max(np.hypot(*across) * 2, np.hypot(*down) * 1.8) / np.hypot(*x)
    y = np.flipud(x) * (-1, 1)
    center = eyes + down * 0.1
    matrix = align_crop(sample_image, face, 256, template="ffhq")[1]
    np.testing.assert_allclose(
        transform_points([center - x - y, center + x + y], matrix),
        [[-0.5] * 2, [255.5] * 2],
        atol=1e-2,
    )


def test_custom_template_positions_landmarks_with_margin(sample_image, face):
    expected = (face.landmarks - (170, 80)) * 0.5
    np.testing.assert_allclose(
        transform_points(face.landmarks, align_crop(sample_image, face, 60, template=expected)[1]),
        expected,
        atol=1e-3,
    )
    matrix = align_crop(sample_image, face, 60, template=expected, margin=0.5)[1]
    np.testing.assert_allclose(
        transform_points(face.landmarks, matrix), (expected + 29.5) / 2, atol=1e-3
    )


def test_matrix_maps_crop_onto_image(sample_image, face):
    crop, matrix = align_crop(sample_image, face, 256)
    restored = cv2.warpAffine(
        crop, matrix, (400, 300), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    assert np.abs(restored[90:160, 190:260] - sample_image[90:160, 190:260].astype(int)).mean() < 3


@pytest.mark.parametrize("scale", [3, 5.3, 11])
def test_align_crop_does_not_alias_when_downscaling(face, scale):
    stripes = np.zeros((3000, 4000), np.uint8)
    stripes[:, ::2] = 255
    assert align_crop(stripes, make_face(face.landmarks * scale))[0].std() < 20


@pytest.mark.parametrize(
    ("border", "corner"), [("black", (0, 0, 0)), ((1, 2, 3), (1, 2, 3)), ("edge", (9, 9, 9))]
)
def test_border_fills_area_outside_image(face, border, corner):
    crop, _ = align_crop(np.full((300, 400, 3), 9, np.uint8), face, margin=2, border=border)
    assert tuple(crop[0, 0]) == corner


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"size": 100, "template": "insightface"},
        {"margin": -1},
        {"border": "wrap"},
        {"template": "vgg"},
        {"template": np.full((5, 2), 7)},
    ],
)
def test_align_crop_rejects_invalid_option(sample_image, face, options):
    with pytest.raises(FaceAlignError, match=next(iter(options))):
        align_crop(sample_image, face, **options)


@pytest.mark.parametrize(
    ("size", "scale", "x_offset"),
    [(112, 1, 0), (224, 2, 0), (896, 8, 0), (128, 1, 8), (256, 2, 16), (512, 4, 32)],
)
@pytest.mark.parametrize("zoom", [1, 3])
def test_insightface_template_matches_norm_crop(
    sample_image, reference_landmarks, size, scale, x_offset, zoom
):
    image = sample_image.repeat(zoom, 0).repeat(zoom, 1)
    face = make_face(reference_landmarks * zoom)
    targets = np.multiply(ARCFACE_POINTS, scale) + np.array((x_offset, 0))
    expected_matrix = SimilarityTransform.from_estimate(face.five_points, targets).params[:2]
    crop, matrix = align_crop(image, face, size, template="insightface")
    np.testing.assert_allclose(matrix, expected_matrix, atol=1e-2)
    assert cv2.absdiff(crop, cv2.warpAffine(image, expected_matrix, (size, size))).max() <= 1


def test_reflected_border_repeats_no_face(aligner, sample_image, reference_landmarks):
    image = sample_image[:, :280]
    face = make_face(reference_landmarks)
    options = {"template": "ffhq", "margin": 0.5}
    crop, matrix = align_crop(image, face, 400, border="reflect", **options)
    assert (
        len(
            aligner.detect(cv2.warpAffine(image, matrix, (400, 400), borderMode=cv2.BORDER_REFLECT))
        )
        > 1
    )
    assert len(aligner.detect(crop)) == 1
    is_inside = align_crop(np.full_like(image, 255), face, 400, **options)[0] == 255
    black_border_crop = align_crop(image, face, 400, **options)[0]
    assert cv2.absdiff(crop, black_border_crop)[is_inside].max() <= 1
    assert crop[~is_inside].mean() > 50
