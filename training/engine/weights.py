"""Initializes a network from the weights of another."""

from torch import nn

from facealign_sdk.markup import IBUG68
from training.checkpoint import Checkpoint

_IBUG_POINT_COUNTS = {len(IBUG68), len(IBUG68) + 2}  # without and with irises


def copy_weights(source: Checkpoint, target: nn.Module, target_point_count: int) -> None:
    """Copy each tensor whose name and shape match. The others keep their initial values.

    Between 68 and 70 points, the tensors with rows for each point copy those of the first 68.
    """
    source_point_count = len(source.template or ())
    differs_by_irises = {source_point_count, target_point_count} == _IBUG_POINT_COUNTS
    source_state = source.network.state_dict()
    for name, tensor in target.state_dict().items():
        if name not in source_state or source_state[name].ndim != tensor.ndim:
            continue
        lengths = list(zip(source_state[name].shape, tensor.shape, strict=True))
        if all(
            old == new
            or (differs_by_irises and old * target_point_count == new * source_point_count)
            for old, new in lengths
        ):
            overlap = tuple(slice(min(pair)) for pair in lengths)
            tensor[overlap] = source_state[name][overlap]
