import sys

import numpy as np
import pytest
from PIL import Image

from facealign_sdk.geometry import Template, compute_bounding_box
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import load_model
from training.datasets.labels import FaceAnnotation, is_calibration_sample
from training.datasets.readers import read_no_faces
from training.pseudo_labeling import initial_labels, irises, mediapipe_client, negatives
from training.pseudo_labeling.boxes import compare_boxes


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(load_model("default"))


def test_compare_boxes_normalizes_by_larger_size():
    distances, ratios = compare_boxes(np.float32([0, 0, 10, 10]), np.float32([[1, 3, 21, 23]]))
    assert (distances.item(), ratios.item()) == pytest.approx((0.5, 2))


def test_label_face_matches_reference(pipeline, sample_image, reference_landmarks, tmp_path):
    box = compute_bounding_box(reference_landmarks) + 6
    face = initial_labels.label_face(pipeline, tmp_path / "a.png", sample_image, box)
    assert np.linalg.norm(face.points - reference_landmarks, axis=1).mean() < 2.5
    assert face.is_pseudo_labeled


def test_label_closed_eyes_closes_lids_and_skips_test_split(pipeline, sample_image, tmp_path):
    (tmp_path / "closed-eyes").mkdir()
    for name in "ab":
        Image.fromarray(sample_image[55:185, 160:290]).save(tmp_path / f"closed-eyes/{name}.png")
    (face,) = initial_labels.label_closed_eyes(pipeline, tmp_path)
    upper, lower = np.transpose(IBUG68.lids)
    assert face.image_id == "b"
    np.testing.assert_array_equal(face.points[upper], face.points[lower])


def test_mine_backgrounds_skips_calibration_images(pipeline, data_root):
    image_ids = {image.image_id for image in read_no_faces(data_root)}
    expected = {image_id for image_id in image_ids if not is_calibration_sample(image_id)}
    faces = list(negatives.mine_backgrounds(pipeline, data_root))
    assert {face.image_id for face in faces} == expected < image_ids
    assert not any(face.is_face for face in faces)


def test_mine_faces_yields_no_upright_whole_face(pipeline, sample_image_path, reference_landmarks):
    face = FaceAnnotation(sample_image_path, "a", reference_landmarks)
    template = Template(reference_landmarks)
    *parts, inverted = (
        template.fit_to_landmarks(negative.points).factor
        for negative in negatives.mine_faces(pipeline, [face])
    )
    assert all(abs(factor) < 0.5 for factor in parts)
    assert inverted.real < -0.7


@pytest.mark.parametrize(("corner_error", "expected_count"), [(0, 1), (10, 0)])
def test_label_irises_maps_crop_points_and_checks_corners(
    tmp_path, monkeypatch, sample_image_path, reference_landmarks, corner_error, expected_count
):
    box = compute_bounding_box(reference_landmarks).reshape(2, 2)
    scale = 140 / np.sqrt(np.ptp(box, axis=0).prod())
    points = reference_landmarks[[37, 43, 36, 39, 42, 45]] + corner_error
    fractions = np.zeros((478, 3))
    fractions[[468, 473, 33, 133, 362, 263], :2] = ((points - box.mean(0)) * scale + 150) / 300
    (worker := tmp_path / "worker.py").write_text(
        "import sys\n"
        "while sys.stdin.buffer.readline() == b'300 300\\n' and sys.stdin.buffer.read(270_000):\n"
        f"    print({fractions.tolist()}, flush=True)"
    )
    monkeypatch.setattr(mediapipe_client, "_WORKER", worker)
    face = FaceAnnotation(sample_image_path, "a", reference_landmarks)
    faces = list(irises.label_irises(sys.executable, [face]))
    assert len(faces) == expected_count
    for labeled in faces:
        np.testing.assert_allclose(labeled.irises, points[:2], atol=1e-3)
