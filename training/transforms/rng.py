"""Random tensors on one device."""

import zlib

import torch
from torch import Tensor


class Rng:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        if device.type == "cuda":  # CUDA graphs track the state of the default generator
            torch.cuda.init()
            self._generator = torch.cuda.default_generators[torch.cuda.current_device()]
        else:
            self._generator = torch.Generator()

    def set_seed(self, *keys: object) -> None:
        """Make the following samples a function of `keys` alone, such as a seed and a step."""
        self._generator.manual_seed(zlib.crc32(repr(keys).encode()))

    def sample_uniform(self, *shape: int, low: float = 0, high: float = 1) -> Tensor:
        values = torch.empty(shape, device=self.device)
        return values.uniform_(low, high, generator=self._generator)

    def sample_normal(self, *shape: int, std: float = 1) -> Tensor:
        return torch.empty(shape, device=self.device).normal_(0, std, generator=self._generator)

    def sample_flags(self, count: int, probability: float) -> Tensor:
        """Return (count,) floats that are 1 with `probability`, and otherwise 0."""
        return (self.sample_uniform(count) < probability).float()

    def sample_integers(self, *shape: int, limit: int) -> Tensor:
        return torch.randint(limit, shape, device=self.device, generator=self._generator)

    def sample_indices(self, count: int, cumulative_probabilities: Tensor) -> Tensor:
        """Return (count,) indices from a distribution that `to_cumulative` made."""
        values = self.sample_uniform(count)
        indices = torch.searchsorted(cumulative_probabilities, values, right=True)
        return indices.clamp(max=len(cumulative_probabilities) - 1)


def to_cumulative(weights: Tensor) -> Tensor:
    """Convert (N,) sampling weights to cumulative probabilities that end at 1."""
    sums = weights.double().cumsum(0)
    return (sums / sums[-1]).float()
