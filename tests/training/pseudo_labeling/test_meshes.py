import sys

import numpy as np
import pytest
import torch

from facealign_sdk.markup import MESH478
from training.datasets.coco_photos import read_coco_people
from training.datasets.labels import DataError, is_calibration_sample
from training.networks.detector import DetectorNet
from training.pseudo_labeling import mediapipe_client
from training.pseudo_labeling.mesh_negatives import mine_negatives
from training.pseudo_labeling.meshes import label_crop


def make_predictor(mesh, bias):
    """Return a predictor that centers the symmetric `mesh` on the image's one white pixel."""

    def predict_mesh(image):
        row, column = np.argwhere(image[..., 0])[0]
        return (mesh + np.array((column + bias, row, 0))).astype(np.float32)

    return predict_mesh


@pytest.fixture
def crop():
    image = np.zeros((224, 224, 3), np.uint8)
    image[120, 100] = 255
    return image


def test_label_crop_cancels_horizontal_bias(crop, synthetic_mesh):
    mesh = label_crop(make_predictor(90 * synthetic_mesh, bias=2), crop)
    np.testing.assert_allclose(mesh, 90 * synthetic_mesh + (100, 120, 0), atol=1e-3)
    assert mesh[MESH478.outer_eye_corners[0], 0] < 100


@pytest.mark.parametrize(("scale", "bias"), [(90, 6), (40, 0)], ids=["unstable", "small"])
def test_label_crop_drops_unusable_mesh(crop, synthetic_mesh, scale, bias):
    assert label_crop(make_predictor(scale * synthetic_mesh, bias), crop) is None


def test_mediapipe_client_reports_failed_worker(tmp_path, monkeypatch, crop):
    (worker := tmp_path / "worker.py").write_text("raise SystemExit(1)")
    monkeypatch.setattr(mediapipe_client, "_WORKER", worker)
    with (
        pytest.raises(DataError, match="cannot run MediaPipe"),
        mediapipe_client.open_mediapipe(sys.executable) as predict_mesh,
    ):
        predict_mesh(crop)


def test_mine_negatives_avoids_heads_and_calibration_photos(mesh_root):
    class CenterDetector(DetectorNet):
        def forward(self, image):
            cells = torch.zeros(1, image.shape[1] // 8, image.shape[2] // 8, 4)
            row, column = round(0.44 * cells.shape[1]), cells.shape[2] // 2
            cells[..., 0] = -1
            cells[0, row, column] = torch.tensor((5, 0, 0, np.log(0.2 * cells.shape[1])))
            return {"cells": cells}

    rows = list(mine_negatives(CenterDetector([8, 8], [0, 0], []), mesh_root))
    (person,) = read_coco_people(mesh_root)
    assert not is_calibration_sample(person.image_id)
    on_face = {path for path, box in rows if np.abs(box - person.boxes[0]).max() < 12}
    expected = {name for name in "123456" if not is_calibration_sample(name)}
    assert {path.stem for path in on_face} == expected
