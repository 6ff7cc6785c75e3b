import numpy as np
import pytest

from training.datasets.labels import DataError
from training.datasets.sources import load_face_annotations


@pytest.fixture
def write_labels(tmp_path):
    def write(**changes):
        """Write `labels/mine.npz` in the documented format."""
        (tmp_path / "labels").mkdir()
        (tmp_path / "a.png").touch()
        columns = {
            "paths": ["a.png"],
            "centres": np.float32([[3000, 50]]),
            "offsets": np.arange(140, dtype=np.float16).reshape(1, 70, 2) / 4,
            "confidence": np.resize(np.uint8([0, 102, 255]), (1, 70)),
            "visible": np.full((1, 70), 51, np.uint8),
        }
        np.savez(tmp_path / "labels/mine.npz", **columns | changes)

    return write


def test_taught_source_reads_documented_format(tmp_path, write_labels):
    write_labels()
    (face,) = load_face_annotations("taught-mine", tmp_path, 68)
    assert (face.path, face.image_id, face.is_pseudo_labeled) == (tmp_path / "a.png", "a", True)
    assert face.points[1].tolist() == [3000.5, 50.75]
    assert face.irises.tolist() == [[3034, 84.25], [3034.5, 84.75]]
    assert face.weights[:3] == pytest.approx([0.4, 0.6, 1])
    assert face.visible == pytest.approx([0.2] * 68)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"paths": ["a.jpg"]}, r"a\.jpg is missing"),
        ({"offsets": np.zeros((1, 5, 2))}, "68 or 70 points"),
        ({"centres": np.float32([[np.nan, 0]])}, "finite"),
    ],
)
def test_taught_source_rejects_invalid_labels(tmp_path, write_labels, changes, message):
    write_labels(**changes)
    with pytest.raises(DataError, match=message):
        load_face_annotations("taught-mine", tmp_path)


@pytest.mark.parametrize("source", ["fairface", "taught-fairface"])
def test_released_model_labels_load(tmp_path, reference_landmarks, source):
    (tmp_path / "model-labels").mkdir()
    ones = np.ones((1, 68), np.float32)
    np.savez(
        tmp_path / f"model-labels/{source}.npz",
        paths=["1.jpg"],
        photos=["1"],
        points=[reference_landmarks],
        visible=ones,
        weights=ones / 2,
        is_face=[True],
    )
    (face,) = load_face_annotations(source, tmp_path)
    np.testing.assert_array_equal(face.points, reference_landmarks)
    assert (face.weights[0], face.irises) == (0.5, None)


def test_published_source_takes_only_irises_from_teacher(data_root, reference_irises):
    face, *_ = load_face_annotations("300w", data_root)
    np.testing.assert_allclose(face.irises, reference_irises, atol=0.02)
    assert not face.is_pseudo_labeled
