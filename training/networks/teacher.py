"""A pretrained vision transformer, with a thin branch of convolutions for fine detail.

It only labels faces for the other networks, so none of its weights is shipped.
"""

import math

from torch import Tensor, nn

from training.networks.heatmap import GLOBAL_FEATURE_DIM, HeatmapModel
from training.networks.layers import ConvNormAct, Merge, Residual, Stem

# Statistics of the backbone's training images, on the 0-255 scale.
_PIXEL_MEAN = 114
_PIXEL_STD = 58


class Teacher(HeatmapModel):
    def __init__(
        self, mean_shape: Tensor, size: int, backbone: str, width: int, drop_path_rate: float = 0
    ) -> None:
        from transformers import AutoModel  # in the dependency group `teacher`

        # Not every backbone accepts this option.
        options = {"drop_path_rate": drop_path_rate} if drop_path_rate else {}
        pretrained = AutoModel.from_pretrained(backbone, **options).float()
        stride = pretrained.config.patch_size // 2
        hidden_size = pretrained.config.hidden_size
        super().__init__(mean_shape, size, stride, width, scored=False)
        self.backbone = pretrained.train()
        self.fine = nn.Sequential(Stem(width, stride, stride), Residual(width))
        self.merge = Merge(
            hidden_size, width, nn.Sequential(ConvNormAct(width, width), Residual(width))
        )
        self.summary = nn.Linear(hidden_size, GLOBAL_FEATURE_DIM)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        normalized = (image.permute(0, 3, 1, 2).float() - _PIXEL_MEAN) / _PIXEL_STD
        tokens = self.backbone(normalized).last_hidden_state  # the class token, then the patches
        side = math.isqrt(tokens.shape[1] - 1)
        coarse = tokens[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return self.forward_head(
            self.merge(coarse, self.fine(image)), self.summary(tokens[:, 0]) / 4
        )
