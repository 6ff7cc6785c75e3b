import shutil

import numpy as np

from training.datasets import mesh_labels


def test_unlabeled_faces_omit_labeled_and_test_images(mesh_root, tmp_path):
    root = shutil.copytree(mesh_root, tmp_path / "root")
    rows = ["file,race,gender,age"]
    for number in (2, 9, 32_001):
        (root / f"fairface/train/{number}.png").touch()
        rows.append(f"train/{number}.jpg,,,")
    (root / "fairface/fairface_label_train.csv").write_text("\n".join(rows))
    (face,) = mesh_labels.read_unlabeled_faces(root)
    assert face.image_id == "9"
    np.testing.assert_allclose(face.points, next(mesh_labels.read_faces(root)).points, atol=1e-3)
