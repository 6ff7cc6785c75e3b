import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk.geometry import compute_bounding_box, compute_box_center
from training.config import AugmentationConfig, RunOptions, TileConfig
from training.tasks.detection import DetectionTask
from training.tasks.tile_sampler import STRIDE, compute_cell_targets


def decode_boxes(targets, tile_index):
    """Return the x, y and size in tile pixels that each positive cell predicts."""
    (indices,) = targets["is_positive"][tile_index].numpy().nonzero()
    rows, columns = np.divmod(indices, 16)
    offset_x, offset_y, log_sizes = targets["boxes"][tile_index, indices].numpy().T
    sizes = STRIDE * np.exp(log_sizes)
    return np.c_[
        STRIDE * (columns + 0.5) - 0.5 + offset_x * sizes,
        STRIDE * (rows + 0.5) - 0.5 + offset_y * sizes,
        sizes,
    ]


def compute_targets(x, y, size, valid=1.0):
    centers = torch.tensor([[[x, y]]]) - 63.5
    config = TileConfig(large_box_weight=0.15)
    return compute_cell_targets(centers, torch.tensor([[size]]), torch.tensor([[valid]]), config)


@given(st.floats(5, 122), st.floats(5, 122), st.floats(10, 70))
def test_positive_cells_encode_their_face(x, y, size):
    boxes = decode_boxes(compute_targets(x, y, size), 0)
    assert len(boxes)
    np.testing.assert_allclose(boxes, [(x, y, size)] * len(boxes), atol=1e-3)


@pytest.mark.parametrize(
    ("size", "valid", "presence_weight", "box_weight"),
    [(40.0, 0.0, 0, 0), (90.0, 1.0, 0, 0.15), (200.0, 1.0, 1, 0)],
    ids=["ignored", "above-range", "next-level"],
)
def test_cell_weights_of_faces_that_are_not_targets(size, valid, presence_weight, box_weight):
    targets = compute_targets(3.5, 3.5, size, valid)
    assert not targets["is_positive"].any()
    actual = targets["presence_weights"][0, 0].item(), targets["box_weights"][0, 0].item()
    assert actual == pytest.approx((presence_weight, box_weight))


@pytest.fixture
def sample_disk_tiles(tmp_path, write_300w, make_short_config, reference_landmarks):
    """Return a function that samples tiles of a black image whose face is a white disk."""
    center = compute_box_center(compute_bounding_box(reference_landmarks))
    y, x = np.mgrid[:300, :400]
    disk = 255 * (np.abs(x + 1j * y - center) < 20)
    write_300w(tmp_path, np.dstack([disk.astype(np.uint8)] * 3), reference_landmarks)

    def sample(tiles):
        augmentation = AugmentationConfig(strength=0)
        config = make_short_config(
            "detector", "detector", batch=25, augmentation=augmentation, tiles=tiles
        )
        task = DetectionTask(config, RunOptions(tmp_path))
        task.backend.rng.set_seed(0)
        return task.sample_batch()

    return sample


def test_tile_targets_lie_on_rendered_face(sample_disk_tiles):
    batch = sample_disk_tiles(TileConfig())
    tiles = batch["image"][..., 0].numpy()
    is_truncated = tiles[:, [0, -1]].any((1, 2)) | tiles[..., [0, -1]].any((1, 2))
    assert is_truncated.sum() < 10
    y, x = np.mgrid[:128, :128]
    for index in np.flatnonzero(~is_truncated):
        centroid = [np.average(axis, weights=tiles[index]) for axis in (x, y)]
        assert decode_boxes(batch, index)[0, :2] == pytest.approx(centroid, abs=0.5)


def test_inverted_tile_shows_face_as_background(sample_disk_tiles):
    batch = sample_disk_tiles(TileConfig(inverted=1))
    assert (batch["image"].flatten(1).amax(1) > 200).all()
    assert not batch["is_positive"].any()
    assert batch["presence_weights"].all()


def test_center_crop_adds_loss_of_central_cells(make_short_config, run_options):
    config = make_short_config("detector", "detector", tiles=TileConfig(center_crop=True))
    task = DetectionTask(config, run_options)
    task.backend.rng.set_seed(0)
    batch = task.sample_batch()
    assert torch.equal(batch["center_image"], batch["image"][:, 32:96, 32:96])
    cells = torch.cat((60 * batch["is_positive"][..., None] - 30, batch["boxes"]), 2)
    cells = cells.unflatten(1, (16, 16))
    exact, shifted = (
        task.compute_loss({"cells": cells, "center_cells": cells[:, rows, 4:12]}, batch, None)
        for rows in (slice(4, 12), slice(3, 11))
    )
    assert exact < 1e-6 < 1 < shifted


def test_pasted_head_is_rendered_and_labeled(sample_disk_tiles):
    batch = sample_disk_tiles(TileConfig(min_face_size=25, pasting=1))
    pasted_count = 0
    for index, tile in enumerate(batch["image"][..., 0].numpy()):
        boxes = decode_boxes(batch, index)
        if len(boxes) and np.ptp(boxes[:, 2]) > 1:
            pasted_count += 1
            x, y = boxes[boxes[:, 2].argmin(), :2].round().astype(int).clip(0, 127)
            assert index % 2 == 0
            assert tile[y, x] > 200
    assert pasted_count > 5
