"""Networks, built from the `network` config of a recipe.

An alignment network takes a crop, (N, size, size, 3) uint8, and returns named tensors. `points`
and `depth` are in crop pixels. `score`, `confidence` and `visible` are logits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from facealign_sdk.geometry import FloatArray
from training.networks.cascades import Cascade, Forests, Sift
from training.networks.dense import DenseNet
from training.networks.detector import DetectorNet
from training.networks.heatmap import HeatmapNet
from training.networks.hourglass import StackedHourglass
from training.networks.regressor import Regressor
from training.networks.teacher import Teacher

_NETWORK_CLASSES: dict[str, Callable[..., nn.Module]] = {
    "regressor": Regressor,
    "heat-map": HeatmapNet,
    "dense": DenseNet,
    "hourglass": StackedHourglass,
    "teacher": Teacher,
    "sdm": partial(Cascade, Sift),
    "lbf": partial(Cascade, Forests),
    "detector": DetectorNet,
}


def build_network(config: dict[str, Any], template: FloatArray | None) -> nn.Module:
    """Build a recipe's network. `template` is the (N, 2) mean shape in crop pixels, or None."""
    options = dict(config)
    if template is not None:
        options["mean_shape"] = torch.from_numpy(template)
    network = _NETWORK_CLASSES[options.pop("kind")](**options)
    if isinstance(network, Cascade):
        return network
    return network.to(memory_format=torch.channels_last)


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
