from dataclasses import replace

import numpy as np
import pytest

from benchmarks.suites.mesh import score_meshes
from benchmarks.suites.results import extract_values
from facealign_sdk import Face
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import MESH478


@pytest.fixture
def labels():
    """(68, 2) points whose outer eye corners are 100 px apart."""
    points = np.zeros((68, 2), np.float32)
    points[45, 0] = 100
    return points


def make_mesh(labels, x_offset):
    points = np.zeros((478, 2), np.float32)
    points[list(MESH478.ibug68)] = labels
    points[:, 0] += x_offset
    return Face(points, compute_bounding_box(points), markup=MESH478, depth=np.zeros(478))


def test_score_meshes_counts_missed_face_as_infinite_error(labels):
    reference = make_mesh(labels, 4)
    faces = make_mesh(labels, 5), make_mesh(labels, 7), None
    values = extract_values(score_meshes([(face, reference, labels) for face in faces]))
    assert values["found"] == pytest.approx(200 / 3)
    assert values["median_error"]["points"] == pytest.approx(3)
    assert values["inner_51"] == pytest.approx({"model": 6, "mediapipe": 4, "ratio": 1.5})


def test_score_meshes_leaves_jaw_out_of_inner_error(labels):
    reference = make_mesh(labels, 2)
    points = reference.landmarks.copy()
    points[list(MESH478.regions["jaw"])] += 50
    results = score_meshes([(replace(reference, landmarks=points), reference, labels)])
    assert extract_values(results)["inner_51"]["model"] == pytest.approx(2)
