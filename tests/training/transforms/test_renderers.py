from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from facealign_sdk.geometry import Template, warp_crop
from training.config import AugmentationConfig, JitterConfig, RunOptions
from training.tasks.alignment import AlignmentTask
from training.tasks.detection import DetectionTask

FREQUENT_EFFECTS = AugmentationConfig(
    **dict.fromkeys(("low_resolution", "truncation", "masks", "blur", "low_key", "noise"), 0.35)
)


@pytest.mark.parametrize(
    ("recipe", "network_name", "max_halvings"),
    [
        ("default", "lam", 0),
        ("default", "fnm", 1),
        ("default", "fnm", 2),
        ("detector", "detector", 0),
    ],
)
def test_opencv_and_torch_renderers_agree(
    make_short_config, run_options, recipe, network_name, max_halvings
):
    config = make_short_config(
        recipe,
        network_name,
        batch=32,
        max_halvings=max_halvings,
        occlusion=0.5,
        bending=0.5,
        augmentation=FREQUENT_EFFECTS,
    )
    if config.is_detector:
        config = replace(config, sources={"300w": 1, "no-faces": 1})
    images = []
    for renderer in ("opencv", "torch"):
        task_class = DetectionTask if config.is_detector else AlignmentTask
        task = task_class(config, replace(run_options, renderer=renderer))
        task.backend.rng.set_seed(0)
        images.append(task.sample_batch()["image"].float())
    differences = (images[0] - images[1]).abs().flatten(1)
    assert images[0].std() > 30
    assert differences.mean(1).max() < 0.8
    assert (differences > 5).float().mean(1).max() < 0.005


@pytest.mark.parametrize("renderer", ["opencv", "torch"])
@pytest.mark.parametrize("max_halvings", [0, 1, 2])
def test_unaugmented_crop_equals_runtime_crop(
    make_short_config, data_root, reference_landmarks, renderer, max_halvings
):
    config = make_short_config(
        "default",
        "fnm",
        max_halvings=max_halvings,
        jitter=[JitterConfig(0, 0, 0)],
        augmentation=AugmentationConfig(strength=0, flip=0),
    )
    task = AlignmentTask(config, RunOptions(data_root, renderer=renderer))
    image = np.asarray(Image.open(data_root / "300w/afw/a.png"))
    image_from_crop = Template(task.template).fit_to_landmarks(reference_landmarks)
    expected = torch.from_numpy(warp_crop(image, image_from_crop, 30, max_halvings))
    assert (task.sample_batch()["image"][0].float() - expected).abs().max() <= 3
