"""Networks that predict one heatmap for each landmark."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.networks.layers import ConvNormAct, Decoder, Encoder, zero_init

GLOBAL_FEATURE_DIM = 64  # length of the feature vector that describes the whole crop


class HeatmapModel(nn.Module):
    """Base class that holds the output heads.

    A landmark's heatmap pools both the cell positions (a soft-argmax) and the cell features. The
    pooled features give its offset, confidence and visibility, with no further heatmaps.
    """

    cells: Tensor

    def __init__(
        self, mean_shape: Tensor, size: int, stride: int, width: int, scored: bool
    ) -> None:
        super().__init__()
        self.stride = stride
        point_count = len(mean_shape)
        axis = (torch.arange(size // stride) + 0.5) * stride - 0.5
        cells = torch.cartesian_prod(axis, axis).flip(1)
        self.register_buffer("cells", cells, persistent=False)
        self.prior = nn.Parameter(-0.5 * (torch.cdist(mean_shape, cells) / (size / 7)) ** 2)
        self.heat_head = nn.Parameter(torch.zeros(point_count, width))
        self.local_head = nn.Parameter(torch.zeros(point_count, 4, width))
        self.global_head = zero_init(nn.Linear(GLOBAL_FEATURE_DIM, point_count * 4))
        self.score_head = zero_init(nn.Linear(GLOBAL_FEATURE_DIM, 1)) if scored else None

    def forward_head(self, feature_maps: Tensor, summary: Tensor) -> dict[str, Tensor]:
        """Decode (B, C, H, W) `feature_maps` and the (B, GLOBAL_FEATURE_DIM, ...) `summary`.

        Returns:
            `points` (B, N, 2) in crop pixels; the logits `confidence` and `visible` (B, N) and,
            with a score head, `score` (B, 1); in training, `heat`, (B, N, H * W) log-probabilities.
        """
        features = feature_maps.permute(0, 2, 3, 1).flatten(1, 2).float()
        summary = summary.flatten(1).float()
        with torch.autocast(feature_maps.device.type, enabled=False):
            logits = self.heat_head @ features.transpose(1, 2) + self.prior
            heat = logits.softmax(-1)
            local = (self.local_head * (heat @ features)[:, :, None]).sum(-1)
            values = local + self.global_head(summary).unflatten(1, (-1, 4))
            outputs = {
                "points": heat @ self.cells + self.stride / 2 * values[..., :2],
                "confidence": values[..., 2],
                "visible": values[..., 3],
            }
            if self.score_head is not None:
                outputs["score"] = self.score_head(summary)
            if self.training:
                outputs["heat"] = logits.log_softmax(-1)
        return outputs


class HeatmapNet(HeatmapModel):
    """A small encoder-decoder."""

    def __init__(
        self,
        mean_shape: Tensor,
        size: int,
        widths: Sequence[int],
        decoder_kernels: Sequence[int],
        depths: Sequence[int],
        *,
        separable: bool = False,
        scored: bool = False,
    ) -> None:
        coarsest_stride = 2 << len(widths)
        decoder_depth = len(decoder_kernels)
        super().__init__(
            mean_shape, size, coarsest_stride >> decoder_depth, widths[-1 - decoder_depth], scored
        )
        self.encoder = Encoder(widths, depths, separable)
        self.decoder = Decoder(widths, decoder_kernels, separable)
        self.summary = ConvNormAct(
            widths[-1], GLOBAL_FEATURE_DIM, size // coarsest_stride, padded=False
        )

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        stages = self.encoder(image)
        return self.forward_head(self.decoder(stages), self.summary(stages[-1]))
