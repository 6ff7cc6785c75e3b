from dataclasses import replace

import pytest
import torch

from training.config import JitterConfig, RunOptions
from training.engine.optimizer import Optimizer
from training.networks import build_network
from training.recipe import read_recipe
from training.tasks.alignment import AlignmentTask, compute_loss_terms
from training.tasks.detection import DetectionTask


def make_config(network_name, **changes):
    config = read_recipe("mesh")[1][network_name]
    augmentation = replace(config.augmentation, strength=0, misplaced=0, flip=0.5)
    return replace(config, augmentation=augmentation, sources={"mesh-fairface": 1}, **changes)


def test_depth_follows_flip_and_scale_of_crop(mesh_root, synthetic_mesh):
    """The face's depth is a dome plus half of x, so a flip reverses the slope."""
    config = make_config("lam", batch=32, jitter=[JitterConfig(degrees=0, scale=0.2, shift=0)])
    batch = AlignmentTask(config, RunOptions(mesh_root)).sample_batch()
    x, _, dome = torch.from_numpy(synthetic_mesh - synthetic_mesh.mean(0)).T
    scales = batch["points"][..., 0].std(1, keepdim=True) / x.std()
    red = batch["image"][:, 48, :, 0].float()
    signs = (red[:, 56] - red[:, 40]).sign()[:, None]
    assert signs.unique().tolist() == [-1, 1]
    torch.testing.assert_close(batch["depth"], scales * (dome + signs * x / 2), atol=0.05, rtol=0)


def test_dense_network_learns_points_and_depth(mesh_root):
    config = make_config("lam", batch=4)
    task = AlignmentTask(config, RunOptions(mesh_root))
    torch.manual_seed(0)
    network = build_network(config.network | {"widths": [8] * 4}, task.template)
    optimizer = Optimizer(network, 0.03, 0)
    batch = task.sample_batch()
    history = []
    for step in range(40):
        progress = torch.tensor(step / 40)
        history.append(compute_loss_terms(config, network(batch["image"]), batch, progress))
        sum(history[-1].values()).backward()
        optimizer.step(torch.tensor(100), progress)
    for name in ("points", "depth"):
        assert history[-1][name] < 0.5 * history[0][name]


def test_detector_positives_lie_on_composited_faces(mesh_root):
    config = make_config("detector", batch=8)
    config = replace(config, tiles=replace(config.tiles, min_face_size=24))
    batch = DetectionTask(config, RunOptions(mesh_root)).sample_batch()
    blue = batch["image"][:, 4::8, 4::8, 2].flatten(1)[batch["is_positive"] > 0]
    assert len(blue) > 8
    assert (blue > 200).float().mean() > 0.95


def test_config_rejects_anchors_outside_markup():
    with pytest.raises(ValueError, match=r"`network\.anchors`.*68 points"):
        make_config("lam", markup=None)


def test_faces_without_mesh_are_positives_with_no_point_weight(mesh_root):
    config = replace(make_config("fnm", batch=4), sources={"mesh-coco-boxes": 1})
    batch = AlignmentTask(config, RunOptions(mesh_root)).sample_batch()
    assert batch["is_face"].all()
    assert not batch["weights"].any()
