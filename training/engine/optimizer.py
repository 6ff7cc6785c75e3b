"""Muon for the convolutions and AdamW for everything else, with a linear schedule.

The Muon optimizers of torch and timm always orthogonalize in bf16, which is many times slower on a
processor without bf16 instructions.
"""

from typing import Any

import torch
from torch import Tensor, nn

# Relative to the step size of Muon.
_ADAMW_LR_MULTIPLIER = 0.15
_PRETRAINED_LR_MULTIPLIER = 0.01
_WARMUP_STEP_COUNT = 100
_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315  # Jordan et al.'s coefficients for five Newton-Schulz steps


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return `matrix` with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    if matrix.is_cuda:
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


def _view_as_matrix(kernel: Tensor) -> Tensor:
    """View a channels-last kernel with kernel row for each filter."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimizer:
    def __init__(self, network: nn.Module, learning_rate: float, weight_decay: float) -> None:
        self._network = network
        self._learning_rate = learning_rate
        self._weight_decay = weight_decay
        self._kernels = []
        pretrained = []
        others = []
        for name, weight in network.named_parameters():
            if name.startswith("backbone."):
                pretrained.append(weight)
            elif weight.ndim == 4 and weight.shape[1] > 1:  # it mixes channels
                self._kernels.append(weight)
            else:
                others.append(weight)
        self._momenta = [
            torch.zeros_like(_view_as_matrix(kernel.detach())) for kernel in self._kernels
        ]
        self._adam = torch.optim.AdamW(
            [
                {"params": others, "share": _ADAMW_LR_MULTIPLIER},
                {"params": pretrained, "share": _PRETRAINED_LR_MULTIPLIER},
            ],
            betas=(0.9, 0.99),
            weight_decay=0.01,
            fused=True,
            capturable=others[0].is_cuda,
        )

    @torch.no_grad()
    def step(self, step_index: Tensor, progress: Tensor) -> None:
        """Apply the gradients and clear them. `progress` runs from 0 to 1 over the run."""
        learning_rate = (
            self._learning_rate
            * ((step_index + 1) / _WARMUP_STEP_COUNT).clamp(max=1)
            * (1 - progress)
        )
        decay_factor = 1 - learning_rate * self._weight_decay
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            if kernel.grad is not None:
                matrix = _view_as_matrix(kernel)
                gradient = _view_as_matrix(kernel.grad)
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                direction = orthogonalize(gradient.lerp(momentum, _MOMENTUM))
                aspect_ratio = max(len(matrix) / matrix.shape[1], 1)
                matrix.mul_(decay_factor).addcmul_(
                    direction.float(), learning_rate, value=-(aspect_ratio**0.5)
                )
        for group in self._adam.param_groups:
            group["lr"] = learning_rate * group["share"]
        self._adam.step()
        self._network.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        self._adam.load_state_dict(state["adam"])
