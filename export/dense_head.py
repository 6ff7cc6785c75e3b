"""The head of `DenseNet`, rearranged for one image and few ONNX nodes."""

import torch
from torch import Tensor, nn

from export.heatmap_head import FusedHeatmapHead, flatten_pixels
from training.networks.dense import RESIDUAL_UNIT, VALUE_COUNT, DenseNet


class FusedDenseHead(FusedHeatmapHead):
    """Computes the training head's outputs in four matrix products after the anchors' heatmaps.

    All values are in crop pixels here, so the units and the mean shape are folded into weights.
    """

    def __init__(self, network: DenseNet) -> None:
        super().__init__(network, len(network.anchor_shape))
        state = network.state_dict()
        unit = network.stride / 2
        input_scales = torch.tensor((unit, unit, 1, 1))[:, None]
        output_scales = torch.tensor((unit, unit, unit, 1))[:, None]
        anchor_weight = state["anchor_layer.weight"].unflatten(1, (VALUE_COUNT, -1)) / input_scales
        anchor_shape, mean_shape = (
            nn.functional.pad(shape.T, (0, 0, 0, 2))
            for shape in (network.anchor_shape, network.mean_shape)
        )
        # The anchors' depths become pixels too, and their positions become offsets.
        gains = output_scales / input_scales
        rows = slice(anchor_shape.numel())  # the score's row follows
        self.local_weight.data *= gains[..., None]
        self.global_weight.data[rows] *= gains.expand_as(anchor_shape).reshape(-1, 1)
        self.global_bias.data[rows] *= gains.expand_as(anchor_shape).flatten()
        self.global_bias.data[rows] -= anchor_shape.flatten()
        self.cell_positions = nn.Parameter(nn.functional.pad(self.cell_positions, (0, 0, 0, 2)))
        self.anchor_weight = nn.Parameter((anchor_weight / gains).flatten(1))
        self.summary_layer = network.summary_layer
        residual_scales = (RESIDUAL_UNIT * output_scales).expand_as(mean_shape).flatten()
        self.residual_weight = nn.Parameter(
            state["residual_head.weight"] * residual_scales[:, None]
        )
        self.residual_bias = nn.Parameter(
            state["residual_head.bias"] * residual_scales + mean_shape.flatten()
        )
        self.interpolation = nn.Parameter(network.interpolation.T.contiguous())

    def forward(self, maps: Tensor, global_features: Tensor) -> dict[str, Tensor]:
        """Take (1, C, H, W) feature maps and (1, D, 1, 1) features of the whole crop."""
        global_features = flatten_pixels(global_features)
        heatmaps, offsets, scores = self.pool_values(maps, global_features)
        offsets = offsets.reshape(VALUE_COUNT, -1)
        anchor_values = torch.addmm(offsets, self.cell_positions, heatmaps.T)
        hidden = torch.addmm(
            self.summary_layer(global_features), anchor_values.reshape(1, -1), self.anchor_weight.T
        )
        residuals = nn.functional.linear(hidden.relu(), self.residual_weight, self.residual_bias)
        values = torch.addmm(residuals.reshape(VALUE_COUNT, -1), anchor_values, self.interpolation)
        outputs = {"points": values[:2].T, "depth": values[2], "visible": values[3] > 0}
        return outputs | scores
