"""The heat-map head, rearranged for one image and few ONNX nodes."""

import torch
from torch import Tensor, nn

from training.networks.heatmap import HeatmapModel


def flatten_pixels(maps: Tensor) -> Tensor:
    """Return (1, C, H, W) maps as (H * W, C), the layout in which int8 convolutions write them."""
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


class FusedHeatmapHead(nn.Module):
    """Computes the training head's outputs, with no batch axis.

    The prior is the bias of one matrix product, and the constant factors are folded into the
    weights. The four values of a point lie along the first axis, where ONNX Runtime broadcasts
    several times faster. Only the first `landmark_count` points keep a confidence and visibility.
    """

    def __init__(self, network: HeatmapModel, landmark_count: int) -> None:
        super().__init__()
        self.landmark_count = landmark_count
        state = network.state_dict()
        point_count = len(state["prior"])
        scales = torch.tensor([network.stride / 2] * 2 + [1, 1])[:, None, None]
        self.heat_weight = nn.Parameter(state["heat_head"])
        self.prior = nn.Parameter(state["prior"])
        self.cell_positions = nn.Parameter(network.get_buffer("cells").T.contiguous())
        self.local_weight = nn.Parameter(
            (state["local_head"].transpose(0, 1) * scales).contiguous()
        )
        global_weight = state["global_head.weight"].unflatten(0, (point_count, 4)).transpose(0, 1)
        global_bias = state["global_head.bias"].reshape(point_count, 4, 1).transpose(0, 1)
        weights, biases = (
            [(global_weight * scales).flatten(0, 1)],
            [(global_bias * scales).flatten()],
        )
        self.is_scored = network.score_head is not None
        if self.is_scored:  # the score is the last output of the same product
            weights.append(state["score_head.weight"])
            biases.append(state["score_head.bias"])
        self.global_weight = nn.Parameter(torch.cat(weights))
        self.global_bias = nn.Parameter(torch.cat(biases))

    def pool_values(
        self, maps: Tensor, global_features: Tensor
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the (N, H * W) heatmaps, the (4 * N,) values, and `score` if there is one."""
        features = flatten_pixels(maps)
        heatmaps = torch.addmm(self.prior, self.heat_weight, features.T).softmax(1)
        values = (self.local_weight * (heatmaps @ features)).sum(2).flatten()
        global_values = nn.functional.linear(global_features, self.global_weight, self.global_bias)
        if not self.is_scored:
            return heatmaps, values + global_values.flatten(), {}
        global_values, score = global_values.flatten().split((len(values), 1))
        return heatmaps, values + global_values, {"score": score}

    def forward(self, maps: Tensor, global_features: Tensor) -> dict[str, Tensor]:
        """Take (1, C, H, W) feature maps and (1, D, 1, 1) features of the whole crop."""
        heatmaps, values, scores = self.pool_values(maps, flatten_pixels(global_features))
        point_count = len(heatmaps)
        row_sizes = self.landmark_count, point_count - self.landmark_count
        offsets, confidence, _, visible, _ = values.split((2 * point_count, *row_sizes * 2))
        outputs = {
            "points": torch.addmm(offsets.reshape(2, -1), self.cell_positions, heatmaps.T).T,
            "confidence": confidence.sigmoid(),
            "visible": visible > 0,
        }
        return outputs | scores
