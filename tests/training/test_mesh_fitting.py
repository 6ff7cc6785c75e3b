import numpy as np
import pytest

from facealign_sdk.pose import estimate_pose
from training.datasets import mesh_labels, terms
from training.fitting.mesh import fit_mesh_pose
from training.fitting.pose import make_rotation_matrix


def test_fit_mesh_pose_recovers_shape_and_angles(tmp_path, synthetic_mesh):
    def project(angles):
        return 50 * synthetic_mesh @ make_rotation_matrix(np.array(angles)).T + (200, 100, 0)

    angles = np.random.default_rng(0).normal(0, 15, (50, 3))
    rows = [(tmp_path / "a.jpg", project(row)) for row in (*angles, *-angles)]
    mesh_labels.write_labels(tmp_path, mesh_labels.FACES, rows, (terms.MEDIAPIPE,))
    fitted = fit_mesh_pose(tmp_path)
    expected_face = (synthetic_mesh - synthetic_mesh[[33, 263]].mean(0)) / 1.2
    np.testing.assert_allclose(fitted["mean_face"], expected_face, atol=0.02)
    mesh = project((30, -12, 8))
    pose = estimate_pose(mesh[:, :2], np.array(fitted["weights"]))
    assert (pose.yaw, pose.pitch, pose.roll) == pytest.approx((30, -12, 8), abs=1)
    np.testing.assert_allclose(pose.matrix[:2, 3], mesh[[33, 263], :2].mean(0), atol=0.5)
    assert {entry["name"] for entry in fitted["terms"]} == {"FairFace", "MediaPipe Face Mesh"}
