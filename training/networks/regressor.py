"""Liu et al.'s networks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.networks.layers import ConvNormAct, Residual, Stem, zero_init


def _build_similarity_layer(shape: Tensor) -> nn.Linear:
    """Build the frozen layer that maps (scale, rotation, x, y) to offsets of the (N, 2) `shape`."""
    x, y = ((shape - shape.mean(0)) / shape.std(0).norm()).T
    ones = torch.ones_like(x)
    zeros = torch.zeros_like(x)
    basis = [
        torch.stack(pair, 1).flatten() for pair in ((x, y), (-y, x), (ones, zeros), (zeros, ones))
    ]
    layer = nn.Linear(len(basis), shape.numel(), bias=False)
    layer.weight = nn.Parameter(torch.stack(basis, 1), requires_grad=False)
    return layer


class Regressor(nn.Module):
    """Convolutions, then fully connected layers that give every coordinate: Liu et al.'s form.

    `layers` holds "pool", "residual" or [width, kernel, stride, padded]. A `rigid` network gives
    only the four parameters of a similarity transform of the mean shape. With `rank`, the
    coordinates are a linear function of that many values, which keeps a head of many points small.
    """

    mean_shape: Tensor

    def __init__(
        self,
        mean_shape: Tensor,
        size: int,
        layers: Sequence[str | Sequence[int]],
        hidden: Sequence[int],
        *,
        scored: bool = False,
        rigid: bool = False,
        rank: int = 0,
    ) -> None:
        super().__init__()
        self.register_buffer("mean_shape", mean_shape, persistent=False)
        self.unit = size / 8  # crop pixels for one unit of the head
        self.trunk = nn.Sequential()
        channels = 0
        for layer in layers:
            if isinstance(layer, str):
                self.trunk.append(
                    nn.MaxPool2d(2, ceil_mode=True) if layer == "pool" else Residual(channels)
                )
                continue
            width, kernel, stride, padded = layer
            self.trunk.append(
                ConvNormAct(channels, width, kernel, stride, padded=bool(padded))
                if channels
                else Stem(width, kernel, stride)
            )
            channels = width
        with torch.no_grad():
            side = self.trunk.eval()(torch.zeros(1, size, size, 3)).shape[-1]
        for width in hidden:  # a convolution over the whole map is a fully connected layer
            self.trunk.append(ConvNormAct(channels, width, side, padded=False))
            channels = width
            side = 1
        output_count = 4 if rigid else mean_shape.numel()
        self.head: nn.Module = zero_init(nn.Linear(rank or channels, output_count))
        if rank:
            self.head = nn.Sequential(nn.Linear(channels, rank, bias=False), self.head)
        if rigid:
            self.head = nn.Sequential(self.head, _build_similarity_layer(mean_shape))
        self.score_head = zero_init(nn.Linear(channels, 1)) if scored else None
        self.train()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return self.forward_head(self.trunk(image))

    def forward_head(self, features: Tensor) -> dict[str, Tensor]:
        features = features.flatten(1).float()
        with torch.autocast(features.device.type, enabled=False):
            offsets = self.head(features).unflatten(1, (-1, 2))
            outputs = {"points": self.mean_shape + self.unit * offsets}
            if self.score_head is not None:
                outputs["score"] = self.score_head(features)
        return outputs
