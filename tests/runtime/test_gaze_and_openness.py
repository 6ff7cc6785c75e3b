"""Known answers: a 3D head is posed and projected, without any network."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from facealign_sdk import Aligner, Face, Pose
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import IBUG68, Markup

SCALE = 80  # pixels between the outer eye corners
MEAN_FACE = Aligner().mean_face
ANGLES = {"yaw": st.floats(-60, 60), "pitch": st.floats(-40, 40), "roll": st.floats(-180, 180)}


def make_rotation(yaw, pitch, roll):
    return Rotation.from_euler("XYZ", (-pitch, yaw, roll), degrees=True).as_matrix()


def make_face(yaw=0, pitch=0, roll=0, *, lid_gaps=(0.08, 0.08), lip_gap=0, gaze=(0, 0)):
    """Gaps are in outer-eye distances; `gaze` is (yaw, pitch) in the camera's frame."""
    shape = MEAN_FACE.copy()
    gaps = (*np.repeat(lid_gaps, 2), *[lip_gap] * 3)
    for (upper, lower), gap in zip((*IBUG68.lids, *IBUG68.lips), gaps, strict=True):
        shape[lower] = shape[upper] + (0, gap, 0)
    matrix = np.eye(4, dtype=np.float32)
    matrix[:3] = np.c_[SCALE * make_rotation(yaw, pitch, roll), (200, 150, 0)]
    centers = shape[[36, 39, 42, 45]].reshape(2, 2, 3).mean(1) + np.array((0, -0.027, 0.08))
    points = (np.r_[shape, centers] @ matrix[:2, :3].T + matrix[:2, 3]).astype(np.float32)
    direction = make_rotation(*gaze, 0) @ (0, 0, -1)
    irises = (points[68:] + SCALE * 12 / 90 * direction[:2]).astype(np.float32)
    pose = Pose(yaw, pitch, roll, matrix)
    return Face(points[:68], compute_bounding_box(points[:68]), pose=pose, irises=irises)


@given(**ANGLES)
def test_openness_is_invariant_to_pose(yaw, pitch, roll):
    face = make_face(yaw, pitch, roll, lid_gaps=(0, 0.11), lip_gap=0.2)
    assert face.eye_openness == pytest.approx((0, 1), abs=1e-3)
    assert face.eye_openness.dtype == np.float32
    assert face.mouth_openness == pytest.approx(0.5, abs=1e-3)


def test_openness_is_zero_for_crossed_lids_and_lips():
    face = make_face(lid_gaps=(-0.05, -0.05), lip_gap=-0.05)
    assert (*face.eye_openness, face.mouth_openness) == (0, 0, 0)


def test_openness_uses_eye_corners_without_pose():
    face = replace(make_face(roll=130, lid_gaps=(0.11, 0), lip_gap=0.4), pose=None)
    assert (*face.eye_openness, face.mouth_openness) == pytest.approx((1, 0, 1), abs=0.01)
    assert face.gaze is None


@pytest.mark.parametrize("gaze", [(0, 0), (25, 0), (0, -20), (-15, 10)])
@pytest.mark.parametrize("pose", [(0, 0, 0), (35, 0, 0), (0, 0, 70), (0, 0, 180)])
def test_gaze_is_in_camera_frame(pose, gaze):
    actual = make_face(*pose, gaze=gaze).gaze
    assert (actual.yaw, actual.pitch) == pytest.approx(gaze, abs=0.5)


def test_gaze_has_signs_of_pose():
    face = make_face()
    gaze = replace(face, irises=face.irises + np.float32((-3, -3))).gaze
    assert gaze.yaw > 10
    assert gaze.pitch > 10


def test_gaze_is_bounded_for_iris_outside_eye():
    face = make_face()
    assert replace(face, irises=face.irises + np.float32((500, 0))).gaze.yaw == pytest.approx(-90)


def test_values_are_none_for_markup_without_eyes():
    face = make_face()
    face = replace(face, markup=Markup(IBUG68.mirror))
    assert (face.gaze, face.eye_openness, face.mouth_openness) == (None, None, None)


def test_to_dict_includes_derived_values():
    face = make_face(10, lid_gaps=(0, 0.11), lip_gap=0.2, gaze=(20, 0))
    record = json.loads(json.dumps(face.to_dict()))
    assert record["gaze"] == pytest.approx({"yaw": 20, "pitch": 0}, abs=0.5)
    assert record["eye_openness"] == pytest.approx([0, 1], abs=1e-3)
    assert record["mouth_openness"] == pytest.approx(0.5, abs=1e-3)
    assert Face.from_dict(record) == face
