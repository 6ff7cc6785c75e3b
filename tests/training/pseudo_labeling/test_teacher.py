import numpy as np
import pytest

from training.checkpoint import MODELS, Checkpoint
from training.datasets.labels import DataError
from training.datasets.sources import load_face_annotations
from training.pseudo_labeling import teacher


@pytest.fixture
def shifted_root(tmp_path, write_300w, sample_image, reference_landmarks):
    write_300w(tmp_path, sample_image, reference_landmarks + 5)
    return tmp_path


def test_relabel_source_corrects_shifted_labels(shifted_root, reference_landmarks):
    teachers = [Checkpoint.load(MODELS / "default/lam.safetensors")]
    assert teacher.relabel_source(teachers, shifted_root, "300w") == 6
    face, *_ = load_face_annotations("taught-300w", shifted_root)
    assert np.linalg.norm(face.points - reference_landmarks, axis=1).mean() < 2.5
    eye_centers = reference_landmarks[36:48].reshape(2, 6, 2).mean(1)
    np.testing.assert_allclose(face.irises, eye_centers, atol=2.5)


def test_relabel_source_drops_faces_whose_views_disagree(shifted_root):
    checkpoint = Checkpoint.load(MODELS / "default/lam.safetensors")
    checkpoint.network.cells[:, 0] += 5  # flipped views then err in the opposite direction
    assert teacher.relabel_source([checkpoint], shifted_root, "300w") == 0


def test_relabel_source_rejects_network_without_heatmaps(shifted_root):
    teachers = [Checkpoint.load(MODELS / "paper/lam.safetensors")]
    with pytest.raises(DataError, match="got a regressor network"):
        teacher.relabel_source(teachers, shifted_root, "300w")
