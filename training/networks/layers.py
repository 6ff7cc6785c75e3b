"""Building blocks. Each activation is a module's output, so that it has a name to calibrate by."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvNormAct(nn.Module):
    """Convolution, batch normalization and, unless it is `linear`, ReLU."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        padded: bool = True,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        padding = kernel // 2 if padded else 0
        self.conv = nn.Conv2d(
            in_channels, out_channels, kernel, stride, padding, groups=groups, bias=False
        )
        self.norm: nn.Module = nn.BatchNorm2d(out_channels)
        self.relu = nn.Identity() if linear else nn.ReLU()

    def forward(self, features: Tensor) -> Tensor:
        return self.relu(self.norm(self.conv(features)))

    def fuse_batch_norm(self) -> nn.Module:
        """Fold the batch normalization into the convolution, for inference."""
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
        self.norm = nn.Identity()
        return self


class Stem(ConvNormAct):
    """A first layer that takes (N, H, W, 3) uint8 pixels and is invariant to RGB or BGR order."""

    _PIXEL_MEAN = 128
    _PIXEL_STD = 64

    def __init__(self, out_channels: int, kernel: int, stride: int) -> None:
        super().__init__(3, out_channels, kernel, stride, padded=False)

    def _get_symmetric_weight(self) -> Tensor:
        return (self.conv.weight + self.conv.weight.flip(1)) / 2

    def forward(self, features: Tensor) -> Tensor:
        normalized = (features.permute(0, 3, 1, 2).float() - self._PIXEL_MEAN) / self._PIXEL_STD
        return self.relu(
            self.norm(
                functional.conv2d(normalized, self._get_symmetric_weight(), None, self.conv.stride)
            )
        )

    def fuse_batch_norm(self) -> nn.Module:
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.conv.weight = nn.Parameter(self._get_symmetric_weight() / self._PIXEL_STD)
        self.conv.bias = nn.Parameter(-self._PIXEL_MEAN * self.conv.weight.sum((1, 2, 3)))
        return PackedStem(nn.utils.fuse_conv_bn_eval(self.conv, self.norm))


class PackedStem(nn.Module):
    """A stem for inference. Convolution kernels are slow on few channels, so a run of pixels in a
    row is read as one pixel with more channels, and a narrow stem writes runs in the same way.
    """

    _MIN_EFFICIENT_CHANNELS = 16

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        kernel = conv.kernel_size[0]
        stride = conv.stride[0]
        self.width = conv.out_channels
        self.group = max(self._MIN_EFFICIENT_CHANNELS // self.width, 1)  # output pixels per run
        self.run = stride * self.group
        columns = math.ceil((kernel + self.run - stride) / self.run)
        padding = columns * self.run - kernel
        weight = torch.cat(
            [functional.pad(conv.weight, (x, padding - x)) for x in range(0, self.run, stride)]
        )
        packed = (
            weight.permute(0, 2, 3, 1).reshape(len(weight), kernel, columns, -1).permute(0, 3, 1, 2)
        )
        self.conv = nn.Conv2d(3 * self.run, len(weight), (kernel, columns), (stride, 1))
        assert conv.bias is not None
        self.conv.weight = nn.Parameter(packed.contiguous())
        self.conv.bias = nn.Parameter(conv.bias.repeat(self.group))
        self.relu = nn.ReLU()

    def forward(self, image: Tensor) -> Tensor:
        packed = image.reshape(len(image), image.shape[1], -1, 3 * self.run)
        features: Tensor = self.relu(self.conv(packed.permute(0, 3, 1, 2).float()))
        if self.group == 1:
            return features
        return (
            features.permute(0, 2, 3, 1)
            .flatten(2)
            .unflatten(2, (-1, self.width))
            .permute(0, 3, 1, 2)
        )


class Add(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second


class Separable(nn.Sequential):
    """A depthwise 3x3 convolution, then a pointwise one: an eighth of the multiply-adds."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        spatial = ConvNormAct(in_channels, in_channels, 3, stride, groups=in_channels, linear=True)
        spatial.conv.weight.data[..., 1, 1] += 1  # near the identity, so that a deep stack trains
        super().__init__(spatial, ConvNormAct(in_channels, out_channels, 1))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = ConvNormAct(width, width)
        self.second = ConvNormAct(width, width, linear=True)
        self.second.norm.get_parameter("weight").data.fill_(0.2)
        self.add = Add()
        self.relu = nn.ReLU()

    def forward(self, features: Tensor) -> Tensor:
        return self.relu(self.add(features, self.second(self.first(features))))


class Encoder(nn.ModuleList):
    """Stages of convolutions at strides 4, 8, 16 and so on. Returns each stage's features."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int], separable: bool) -> None:
        super().__init__()
        layer = Separable if separable else ConvNormAct
        for index, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            # The stem has too few channels for a depthwise convolution.
            down = layer if index > 1 else ConvNormAct
            entry = down(widths[index - 1], width, stride=2) if index else Stem(width, 4, 4)
            self.append(nn.Sequential(entry, *(layer(width, width) for _ in range(depth))))

    def forward(self, features: Tensor) -> list[Tensor]:
        return [features := stage(features) for stage in self]


class Merge(nn.Module):
    """One decoder step: coarse features join the finer ones from the encoder."""

    def __init__(self, coarse_channels: int, fine_channels: int, mix: nn.Module) -> None:
        super().__init__()
        self.project = ConvNormAct(coarse_channels, fine_channels, 1)
        self.add = Add()
        self.mix = mix

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.project(coarse), scale_factor=2.0)
        return self.mix(self.add(fine, upsampled))


class Decoder(nn.ModuleList):
    """Upsamples from the encoder's last stage, one stage for each of `kernels`.

    A kernel is the side of a convolution, or the receptive field of a stack of separable layers.
    """

    def __init__(self, widths: Sequence[int], kernels: Sequence[int], separable: bool) -> None:
        super().__init__()
        for step, kernel in enumerate(kernels):
            coarse = widths[-1 - step]
            fine = widths[-2 - step]
            mix: nn.Module = (
                nn.Sequential(*(Separable(fine, fine) for _ in range(kernel // 2)))
                if separable and kernel > 1
                else ConvNormAct(fine, fine, kernel)
            )
            self.append(Merge(coarse, fine, mix))

    def forward(self, stages: list[Tensor]) -> Tensor:
        features = stages[-1]
        for step, merge in enumerate(self):
            features = merge(features, stages[-2 - step])
        return features


def zero_init(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
