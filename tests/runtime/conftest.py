import json
from pathlib import Path

import numpy as np
import pytest

from facealign_sdk import Face
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.inference.predictor import LandmarkPredictor
from facealign_sdk.markup import MESH478
from facealign_sdk.pose import estimate_pose


@pytest.fixture(scope="session")
def mesh_face():
    """The face of `sample_image` from MediaPipe. Its pose takes the points to be frontal."""
    path = Path(__file__).parents[1] / "data/astronaut-mesh.json"
    points = np.array(json.loads(path.read_bytes()), np.float32)
    corners = points[list(MESH478.outer_eye_corners)]
    mean_face = (points - corners.mean(0)) / np.linalg.norm(corners[1] - corners[0])
    weights = np.linalg.pinv(np.column_stack((mean_face, np.ones(len(points), np.float32))))
    landmarks = points[:, :2].copy()
    return Face(
        landmarks,
        compute_bounding_box(landmarks),
        pose=estimate_pose(landmarks, weights),
        markup=MESH478,
        depth=points[:, 2] - points[:, 2].mean(),
    )


@pytest.fixture
def crop_sizes(monkeypatch):
    """The crop size of each FNM or LAM pass, in order."""
    sizes, predict_crop = [], LandmarkPredictor.predict_crop

    def record_size(predictor, crop, *arguments):
        sizes.append(len(crop))
        return predict_crop(predictor, crop, *arguments)

    monkeypatch.setattr(LandmarkPredictor, "predict_crop", record_size)
    return sizes
