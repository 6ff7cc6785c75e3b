"""Yang et al.'s network: two stacked hourglasses, with intermediate supervision."""

import math

from torch import Tensor, nn
from torch.nn import functional

from training.networks.heatmap import GLOBAL_FEATURE_DIM, HeatmapModel
from training.networks.layers import Add, ConvNormAct, Residual, Stem

_STEM_STRIDE = 4
_BOTTLENECK_STRIDE = 64


class Hourglass(nn.Module):
    """Returns the features at the input resolution, and the bottleneck features."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.skip = Residual(width)
        self.down = Residual(width)
        self.up = ConvNormAct(width, width)
        self.inner = Hourglass(width, levels - 1) if levels > 1 else None
        self.add = Add()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        bottleneck = lower = self.down(functional.max_pool2d(features, 2))
        if self.inner is not None:
            lower, bottleneck = self.inner(lower)
        upsampled = functional.interpolate(self.up(lower), scale_factor=2.0)
        return self.add(self.skip(features), upsampled), bottleneck


class StackedHourglass(HeatmapModel):
    """`stride` is the side of a heatmap cell in crop pixels: 4 or 8."""

    def __init__(self, mean_shape: Tensor, size: int, width: int, stride: int = 4) -> None:
        super().__init__(mean_shape, size, stride, width, scored=False)
        self.stem = nn.Sequential(
            Stem(width // 2, _STEM_STRIDE, _STEM_STRIDE),
            ConvNormAct(width // 2, width, stride=stride // _STEM_STRIDE),
        )
        levels = int(math.log2(_BOTTLENECK_STRIDE / stride))
        self.first = Hourglass(width, levels)
        self.second = Hourglass(width, levels)
        self.between = ConvNormAct(width, width, 1)
        self.last = ConvNormAct(width, width)
        self.early_head = ConvNormAct(width, len(mean_shape), 1, linear=True)
        self.feedback = ConvNormAct(len(mean_shape), width, 1)
        self.add = Add()
        self.summary = ConvNormAct(
            width, GLOBAL_FEATURE_DIM, size // _BOTTLENECK_STRIDE, padded=False
        )

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        features = self.between(self.first(self.stem(image))[0])
        early = self.early_head(features)
        features, bottleneck = self.second(self.add(features, self.feedback(early)))
        outputs = self.forward_head(self.last(features), self.summary(bottleneck))
        if self.training:
            outputs["early_heat"] = early.flatten(2).float().log_softmax(-1)
        return outputs
