"""The detector's head, rearranged for one image and few ONNX nodes."""

from torch import Tensor, nn

from export.heatmap_head import flatten_pixels
from training.networks.detector import DetectorNet


class FusedDetectorHead(nn.Module):
    """Computes `cells` as (row_count * column_count, 4), which needs no dynamic shape."""

    def __init__(self, network: DetectorNet) -> None:
        super().__init__()
        self.head = network.head

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {"cells": self.head(flatten_pixels(features))}
