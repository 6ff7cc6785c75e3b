"""Measures the range of each layer's output, which int8 export needs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

from training.networks.layers import Add, ConvNormAct

_CLIPPED_FRACTION = 1e-5  # of the values beyond each limit, for finer quantization steps
# A decoder's largest values lie at the few cells that hold a face, so they are not clipped.
_UNCLIPPED_PREFIX = "decoder."


def measure_ranges(network: nn.Module, images: Iterable[Tensor]) -> dict[str, list[float]]:
    """Return each activation's [minimum, maximum] by module name."""
    limits: dict[str, list[Tensor]] = defaultdict(list)

    def record_range(name: str, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        values = output.flatten()
        is_clipped = not name.startswith(_UNCLIPPED_PREFIX)
        clipped_count = math.ceil(_CLIPPED_FRACTION * len(values)) if is_clipped else 1
        low, high = (
            values.topk(clipped_count, largest=largest).values[-1] for largest in (False, True)
        )
        limits[name].append(torch.stack((low.clamp(max=0), high)))

    hooks = []
    for name, module in network.named_modules():
        if isinstance(module, nn.ReLU | Add):
            hooks.append(module.register_forward_hook(partial(record_range, name)))
        elif isinstance(module, ConvNormAct) and isinstance(module.relu, nn.Identity):
            # On export, the normalization is folded into the convolution.
            hooks.append(module.register_forward_hook(partial(record_range, f"{name}.conv")))
    for batch in images:
        network(batch)
    for hook in hooks:
        hook.remove()
    return {name: _merge_limits(name, torch.stack(pairs)) for name, pairs in limits.items()}


def _merge_limits(name: str, batch_limits: Tensor) -> list[float]:
    """Return one [minimum, maximum] from the (batch_count, 2) limits of the module `name`."""
    if name.startswith(_UNCLIPPED_PREFIX):
        return [batch_limits.min().item(), batch_limits.max().item()]
    return batch_limits.mean(0).tolist()
