"""A network for hundreds of landmarks, of which only a few have heatmaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.interpolate import RBFInterpolator
from torch import Tensor, nn

from training.networks.heatmap import GLOBAL_FEATURE_DIM, HeatmapNet
from training.networks.layers import zero_init

VALUE_COUNT = 4  # of each point: x and y offset from the mean shape, depth, visibility logit
RESIDUAL_UNIT = 0.25  # of the values, for one unit of `residual_head`


class DenseNet(HeatmapNet):
    """Predicts the points `anchors` with heatmaps, and regresses all points from them.

    A thin-plate spline over the mean shape interpolates the anchors' values. A hidden layer on
    those values and on the features of the whole crop adds what the spline cannot express.
    """

    mean_shape: Tensor
    anchor_shape: Tensor
    interpolation: Tensor

    def __init__(
        self, mean_shape: Tensor, anchors: Sequence[int], hidden: int, **options: Any
    ) -> None:
        anchor_shape = mean_shape[list(anchors)]
        super().__init__(anchor_shape, **options)
        spline = RBFInterpolator(anchor_shape.numpy(), np.eye(len(anchors)), smoothing=1)
        interpolation = torch.from_numpy(spline(mean_shape.numpy())).float()
        self.register_buffer("mean_shape", mean_shape, persistent=False)
        self.register_buffer("anchor_shape", anchor_shape, persistent=False)
        self.register_buffer("interpolation", interpolation, persistent=False)
        self.anchor_layer = nn.Linear(VALUE_COUNT * len(anchors), hidden, bias=False)
        self.summary_layer = nn.Linear(GLOBAL_FEATURE_DIM, hidden)
        self.residual_head = zero_init(nn.Linear(hidden, VALUE_COUNT * len(mean_shape)))

    def forward_head(self, feature_maps: Tensor, summary: Tensor) -> dict[str, Tensor]:
        """Return `points` (B, N, 2) and `depth` (B, N) in crop pixels, `visible` and `score`."""
        sparse = super().forward_head(feature_maps, summary)
        unit = self.stride / 2
        x, y = ((sparse["points"] - self.anchor_shape) / unit).unbind(2)
        # An anchor has no confidence, so that channel holds its depth.
        anchor_values = torch.stack((x, y, sparse["confidence"], sparse["visible"]), 1)
        with torch.autocast(feature_maps.device.type, enabled=False):
            hidden = self.anchor_layer(anchor_values.flatten(1))
            hidden = (hidden + self.summary_layer(summary.flatten(1).float())).relu()
            residuals = self.residual_head(hidden).unflatten(1, (VALUE_COUNT, -1))
            values = anchor_values @ self.interpolation.T + RESIDUAL_UNIT * residuals
        outputs = {
            "points": self.mean_shape + unit * torch.stack((values[:, 0], values[:, 1]), 2),
            "depth": unit * values[:, 2],
            "visible": values[:, 3],
        }
        return outputs | ({"score": sparse["score"]} if "score" in sparse else {})
