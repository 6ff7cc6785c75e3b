"""Each step's batch. It depends on the step alone, so a resumed run equals an uninterrupted one."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch.utils.data import DataLoader, Dataset

from training.config import TrainingConfig
from training.tasks.base import Task, Tensors

_ECHO_GAP = 32  # new batches between two uses of one batch


@dataclass(frozen=True)
class Batches(Dataset[Tensors]):
    task: Task
    config: TrainingConfig

    def set_seed(self, index: int) -> None:
        """Make batch `index` the next that the task samples."""
        self.task.backend.rng.set_seed(self.config.seed, index)

    def __getitem__(self, index: int) -> Tensors:
        self.set_seed(index)
        return self.task.sample_batch()

    def iterate(
        self, first_step: int, worker_count: int, device: torch.device
    ) -> Iterator[Tensors]:
        """Yield batches that the host renders, on `device`. Each serves `config.echoes` steps."""
        echoes = self.config.echoes
        steps = range(first_step, self.config.steps)
        indices = [step // echoes - step % echoes * _ECHO_GAP for step in steps]
        last_uses = {index: use for use, index in enumerate(indices)}  # in order of first use
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=list(last_uses),
            num_workers=worker_count,
            pin_memory=device.type == "cuda",
            multiprocessing_context="fork" if worker_count else None,  # to share the images
        )
        new_batches = iter(loader)
        cache: dict[int, Tensors] = {}
        for use, index in enumerate(indices):
            if index not in cache:
                items = next(new_batches).items()
                cache[index] = {key: values.to(device, non_blocking=True) for key, values in items}
            yield cache.pop(index) if use == last_uses[index] else cache[index]
