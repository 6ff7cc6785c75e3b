import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk.geometry import Similarity, Template
from facealign_sdk.inference.remap import Remap, ShapeFeatures
from facealign_sdk.markup import IBUG68
from facealign_sdk.pose import estimate_pose
from training.checkpoint import MODELS, Checkpoint
from training.fitting.confidence import apply_confidence_calibration
from training.fitting.morphable import MorphableModel, project_shape, triangulate_shape
from training.fitting.pose import fit_pose_weights, make_rotation_matrix, triangulate_mean_face
from training.fitting.remap import fit_remap_weights
from training.fitting.scoring import fit_score_table


@given(st.tuples(st.floats(-80, 80), st.floats(-60, 60), st.floats(-170, 170)))
def test_estimate_pose_recovers_rigid_rotation(angles):
    head = np.random.default_rng(0).normal(size=(68, 3))
    weights = np.linalg.pinv(np.c_[head, np.ones(68)])
    points = 50 * head @ make_rotation_matrix(np.array(angles))[:2].T + (300, 200)
    pose = estimate_pose(points, weights)
    assert (pose.yaw, pose.pitch, pose.roll) == pytest.approx(angles, abs=1e-3)
    np.testing.assert_allclose(np.c_[head, np.ones(68)] @ pose.matrix[:2].T, points, atol=1e-2)


def test_fit_pose_weights_recovers_pose(aligner):
    rng = np.random.default_rng(0)
    angles = rng.uniform(-50, 50, (40, 3))
    views = make_rotation_matrix(angles)[:, :2]
    points = aligner.mean_face @ views.transpose(0, 2, 1) * rng.uniform(50, 90, (40, 1, 1)) + 200
    head, cameras = triangulate_mean_face(points, views)
    np.testing.assert_allclose(head, aligner.mean_face, atol=0.02)
    pose = estimate_pose(points[0], fit_pose_weights(points, cameras))
    assert (pose.yaw, pose.pitch, pose.roll) == pytest.approx(angles[0], abs=1)


@given(st.tuples(st.floats(-85, 85), st.floats(-40, 40), st.floats(-170, 170)))
def test_morphable_model_imputes_unlabeled_points(aligner, angles):
    heads = [aligner.mean_face * (width, 1, 1) for width in (0.9, 1, 1.1)]
    cameras = np.insert(
        80 * make_rotation_matrix(np.array([angles, (0, 0, 0), (40, 0, 0)]))[:, :2].mT, 3, 99, 1
    )
    views = np.array([project_shape(heads[0], camera) for camera in cameras])
    np.testing.assert_allclose(triangulate_shape(views[..., :2], cameras), heads[0], atol=1e-4)
    labels = views[0, :, :2].copy()
    labels[::3] = np.nan
    assert np.abs(MorphableModel.from_heads(heads).fit_landmarks(labels) - views[0]).mean() < 2


def make_candidate_table(rng, label, row_count):
    """Detector and FNM logits that are normal about ±1, and a LAM logit that is pure noise."""
    detector, fnm = rng.normal(2 * label - 1, 1, (2, row_count))
    lam = rng.normal(size=row_count)
    return np.c_[np.full(row_count, label), detector, fnm, fnm, lam, np.zeros(row_count)]


def test_fit_score_table_recovers_weights_and_false_image_rate():
    rng = np.random.default_rng(0)
    backgrounds = [make_candidate_table(rng, 0, 3) for _ in range(2000)]
    table = fit_score_table([make_candidate_table(rng, 1, 6000)], backgrounds)
    weights = [table[key] for key in ("detector", "fnm", "lam")]
    assert weights == pytest.approx([2, 2, 0], abs=0.2)  # 2 * mean / variance
    is_false = [(rows[:, [1, 3, 4]] @ weights + table["bias"] > 0).any() for rows in backgrounds]
    assert 0.003 < np.mean(is_false) < 0.01


def test_fit_score_table_lowers_gates_for_portraits_with_weak_detector_logits():
    rng = np.random.default_rng(0)
    backgrounds = [make_candidate_table(rng, 0, 3) for _ in range(500)]
    faces = [make_candidate_table(rng, 1, 6000)]
    portraits = make_candidate_table(rng, 1, 200) + np.array((0, -2, 3, 3, 0, 0))
    table = fit_score_table(faces, backgrounds, portraits=[portraits])
    assert table["detector_gate"] < fit_score_table(faces, backgrounds)["detector_gate"] - 1


def test_fit_score_table_compensates_lower_logits_of_small_faces():
    rng = np.random.default_rng(0)
    small_faces = make_candidate_table(rng, 1, 3000) + np.array((0, 0, -1, -1, 0, 1))
    backgrounds = [make_candidate_table(rng, 0, 3) for _ in range(2000)]
    for rows in backgrounds[::2]:
        rows[:] += (0, 0, -1, -1, 0, 1)
    table = fit_score_table([make_candidate_table(rng, 1, 3000), small_faces], backgrounds)
    assert table["small_face"] == pytest.approx(table["fnm"], abs=0.3)


def test_remap_learns_linear_map_and_is_similarity_equivariant(reference_landmarks):
    template = Template(reference_landmarks)
    features = ShapeFeatures(template, IBUG68)
    rng = np.random.default_rng(0)
    shapes = (reference_landmarks + rng.normal(0, 4, (1000, 68, 2))).astype(np.float32)
    aligned = np.array([template.fit_to_landmarks(shape).invert().apply(shape) for shape in shapes])
    targets = np.dstack((np.add(aligned, (3, 0)), np.full((1000, 68), 5)))
    inputs = np.array([features.compute_features(shape)[1] for shape in shapes], np.float64)
    remap = Remap(fit_remap_weights(inputs, targets).astype(np.float32), features)
    transform = Similarity(2j, 50)
    points, depth = remap.convert_landmarks(transform.apply(aligned[0]))
    np.testing.assert_allclose(points, transform.apply(targets[0, :, :2]), atol=1)
    np.testing.assert_allclose(depth, 10, atol=0.1)


@torch.no_grad()
def test_confidence_calibration_changes_only_confidence(sample_image):
    network = Checkpoint.load(MODELS / "default/lam.safetensors").network
    crop = torch.from_numpy(sample_image[None, 66:194, 160:288].copy())
    before = network(crop)
    apply_confidence_calibration(network, scale=0.5, bias=-1)
    expected = before | {"confidence": 0.5 * before["confidence"] - 1}
    torch.testing.assert_close(network(crop), expected, atol=1e-4, rtol=1e-4)
