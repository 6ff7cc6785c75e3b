from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from training.datasets.labels import FaceAnnotation
from training.datasets.patches import Patch
from training.transforms.compositing import composite_patch, composite_scene

TEXTURES = [np.zeros((40, 60, 3), np.uint8)]
POINTS = np.float32([(50, 8), (12, 50), (88, 50), (50, 92), (50, 50)])


def make_patch():
    """Return a face whose red and green are its pixels' x and y, and whose blue is opaque."""
    x, y = np.meshgrid(np.arange(100, dtype=np.uint8), np.arange(100, dtype=np.uint8))
    return Patch(np.dstack((x, y, np.full_like(x, 255))), FaceAnnotation(Path(), "a", POINTS))


@given(st.integers(0, 2**32))
def test_composite_patch_keeps_center_and_fades_into_background(seed):
    image, face = composite_patch(make_patch(), TEXTURES, np.random.default_rng(seed))
    column, row = face.points[-1].astype(int)
    assert image[row, column].tolist() == [50, 50, 255]
    assert not image[[0, -1]].any()
    assert not image[:, [0, -1]].any()


@given(st.integers(0, 2**32), st.integers(1, 7))
def test_composite_scene_boxes_lie_on_faces(seed, face_count):
    patches = [make_patch()] * face_count
    scene, boxes = composite_scene(patches, TEXTURES, np.random.default_rng(seed))
    assert len(boxes) == face_count
    for x, y, size in boxes:
        np.testing.assert_allclose(scene[round(y), round(x)], (50, 50, 255), atol=2.5)
        np.testing.assert_allclose(scene[round(y), round(x + size / 4), 0], 70, atol=3)
