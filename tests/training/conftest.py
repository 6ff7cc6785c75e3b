import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.markup import MESH478
from tests.training.label_files import IMAGE_NAME, write_image
from training.config import RunOptions
from training.datasets import mesh_labels, model_labels, teacher_labels, terms
from training.datasets.labels import FaceAnnotation
from training.datasets.readers import SUBSETS_300W
from training.recipe import read_recipe

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def reference_irises(reference_landmarks):
    """(2, 2) points that are offset from the eye centers, so that tests can tell them apart."""
    return reference_landmarks[36:48].reshape(2, 6, 2).mean(1) + np.float32((2, 0))


@pytest.fixture(scope="session")
def write_300w():
    def write(data_root, image, landmarks):
        """Write a set in 300-W's layout, with the same face in each of six images."""
        (data_root / "300w/Bounding Boxes").mkdir(parents=True)
        lines = "\n".join(f"{x + 1} {y + 1}" for x, y in landmarks)
        paths = []
        for subset in SUBSETS_300W["train"]:
            (directory := data_root / "300w" / subset).mkdir(parents=True)
            for name in "ab":
                paths.append(directory / f"{name}.png")
                Image.fromarray(image).save(paths[-1])
                (directory / f"{name}.pts").write_text(f"n_points: 68\n{{\n{lines}\n}}")
            box = compute_bounding_box(landmarks) + 1
            savemat(
                data_root / f"300w/Bounding Boxes/bounding_boxes_{subset.replace('/', '_')}.mat",
                {"bounding_boxes": [{"imgName": f"{n}.jpg", "bb_detector": box} for n in "ab"]},
            )
        return paths

    return write


@pytest.fixture(scope="session")
def data_root(tmp_path_factory, write_300w, sample_image, reference_landmarks, reference_irises):
    """The astronaut as `300w`, `taught-300w` and `closed-eyes`, and noise as `no-faces`."""
    root = tmp_path_factory.mktemp("data")
    paths = write_300w(root, sample_image, reference_landmarks)
    prediction = np.c_[np.vstack((reference_landmarks, reference_irises)), np.ones((70, 2))]
    teacher_labels.write_predictions(root, "300w", paths, np.float32([prediction] * len(paths)))
    faces = [FaceAnnotation(paths[0], "a", reference_landmarks)]
    model_labels.write_annotations(root, "closed-eyes", faces)
    (root / "no-faces/train").mkdir(parents=True)
    for seed in range(10):
        noise = np.random.default_rng(seed).integers(256, size=(12, 16, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((320, 240)).save(root / f"no-faces/train/{seed}.png")
    return root


@pytest.fixture(scope="session")
def run_options(data_root):
    return RunOptions(data_root)


@pytest.fixture(scope="session")
def make_short_config():
    def make(recipe, network_name, stage_index=0, **changes):
        """Return one stage of a bundled recipe, with a small batch, on the source `300w`."""
        config = read_recipe(recipe)[1][network_name]
        stage = [config, *config.fine_tune][stage_index]
        defaults = {"batch": 8, "sources": {"300w": 1}, "start_from": None, "fine_tune": []}
        return replace(stage, **defaults | changes)

    return make


@pytest.fixture(scope="session")
def synthetic_mesh():
    """A symmetric (478, 3) dome of scattered points, about 2 wide, with its eye corners level."""
    points = np.random.default_rng(0).uniform(-1, 1, (len(MESH478), 2))
    points[list(MESH478.outer_eye_corners)] = (-0.6, -0.4), (0.6, -0.4)
    indices = np.arange(len(MESH478))
    mirror = np.array(MESH478.mirror)
    points[indices > mirror] = points[mirror[indices > mirror]] * (-1, 1)
    points[indices == mirror, 0] = 0
    return np.c_[points, 0.4 * (points**2).sum(1)].astype(np.float32)


@pytest.fixture(scope="session")
def mesh_root(tmp_path_factory, synthetic_mesh):
    """The sources of the recipe `mesh`. A face's red and green are its pixels' x and y."""
    root = tmp_path_factory.mktemp("mesh")
    for directory in ("fairface/train", "coco/train2017", "coco/annotations"):
        (root / directory).mkdir(parents=True)
    x, y = np.meshgrid(np.arange(120, dtype=np.uint8), np.arange(120, dtype=np.uint8))
    tilted = 48 * (synthetic_mesh + synthetic_mesh[:, :1] * (0, 0, 0.5)) + (60, 60, 0)
    faces = [(root / f"fairface/train/{number}.png", tilted) for number in range(1, 9)]
    for path, _ in faces:
        Image.fromarray(np.dstack((x, y, np.full_like(x, 255)))).save(path)
    photos = [root / f"coco/train2017/{number}.png" for number in range(8)]
    for path in photos:
        Image.new("RGB", (160, 120), (90, 90, 0)).save(path)
    keypoints = [160, 108, 2, 172, 96, 2, 148, 96, 2] + [0] * 42
    labels = {
        "images": [
            {"id": index, "file_name": f"{index}.jpg", "width": 320, "height": 240}
            | {"license": 2 if index == 7 else 4}
            for index in range(len(photos))
        ],
        "annotations": [
            {"image_id": 0, "bbox": [100, 60, 120, 180], "keypoints": keypoints},
            {"image_id": 0, "bbox": [10, 20, 40, 100], "keypoints": [0] * 51},
        ],
    }
    (root / "coco/annotations/person_keypoints_train2017.json").write_text(json.dumps(labels))
    mesh_labels.write_labels(root, mesh_labels.FACES, faces, (terms.MEDIAPIPE,))
    boxes = [(path, np.float32((40, 30, 100, 90))) for path in photos[1:7]]
    mesh_labels.write_labels(root, mesh_labels.NEGATIVES, boxes, (terms.COCO,))
    return root


@pytest.fixture
def directory(tmp_path):
    """A directory that holds `IMAGE_NAME`."""
    return write_image(tmp_path / IMAGE_NAME).parent
