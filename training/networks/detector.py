"""The face detector's network."""

from collections.abc import Sequence

from torch import Tensor, nn

from training.networks.layers import Decoder, Encoder


class DetectorNet(nn.Module):
    """Takes (N, H, W, 3) uint8, with sides that are multiples of the coarsest stride.

    Returns `cells`, (N, H / stride, W / stride, 4): for each cell a face logit, then the offset
    of the face's center in face sizes, then the logarithm of its size in strides.
    """

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        decoder_kernels: Sequence[int],
        *,
        separable: bool = False,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(widths, depths, separable)
        self.decoder = Decoder(widths, decoder_kernels, separable)
        self.multiple = 2 << len(widths)
        self.stride = self.multiple >> len(decoder_kernels)
        self.head = nn.Linear(widths[-1 - len(decoder_kernels)], 4)
        nn.init.zeros_(self.head.weight)
        self.head.bias.data[0] = -4  # faces are rare

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return self.forward_head(self.decoder(self.encoder(image)))

    def forward_head(self, features: Tensor) -> dict[str, Tensor]:
        return {"cells": self.head(features.permute(0, 2, 3, 1)).float()}
