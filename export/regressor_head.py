"""The head of `Regressor`, rearranged for one image and few ONNX nodes."""

import torch
from torch import Tensor, nn

from export.heatmap_head import flatten_pixels
from training.networks.regressor import Regressor


class FusedRegressorHead(nn.Module):
    """Computes the training head's outputs, with no batch axis.

    The last layer holds the unit and the mean shape. The score is one more output of the first.
    """

    def __init__(self, network: Regressor) -> None:
        super().__init__()
        layers = [layer for layer in network.head.modules() if isinstance(layer, nn.Linear)]
        weights = [layer.weight.data for layer in layers]
        biases = [layer(torch.zeros(layer.in_features)).data for layer in layers]
        weights[-1] = network.unit * weights[-1]
        biases[-1] = network.unit * biases[-1] + network.mean_shape.flatten()
        self.is_scored = network.score_head is not None
        if network.score_head is not None:
            weights[0] = torch.cat((weights[0], network.score_head.weight.data))
            biases[0] = torch.cat((biases[0], network.score_head.bias.data))
        self.weights, self.biases = nn.ParameterList(weights), nn.ParameterList(biases)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        """Take the trunk's (1, C, 1, 1) features."""
        first, *others = zip(self.weights, self.biases, strict=True)
        values = nn.functional.linear(flatten_pixels(features), *first)
        scores = {}
        if self.is_scored:
            values, score = values.split((values.shape[1] - 1, 1), 1)
            scores["score"] = score.flatten()
        for layer in others:
            values = nn.functional.linear(values, *layer)
        return {"points": values.reshape(-1, 2)} | scores
