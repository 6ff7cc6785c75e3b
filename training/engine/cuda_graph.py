"""Records a training step as a CUDA graph. Python cannot keep a GPU busy on small networks."""

from collections.abc import Callable

import torch
from torch import Tensor

from training.tasks.base import Tensors

EAGER_WARMUP_STEPS = 3  # these compile kernels and create the optimizer's state


class CudaGraphStep:
    """Calls `train_step`, which must launch the same kernels each time and never synchronize."""

    def __init__(self, train_step: Callable[[Tensors], Tensor]) -> None:
        self._train_step = train_step
        self._call_count = 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()
        self._inputs: Tensors = {}

    def __call__(self, inputs: Tensors) -> Tensor:
        self._inputs = self._inputs or {key: value.cuda().clone() for key, value in inputs.items()}
        for key, value in inputs.items():
            self._inputs[key].copy_(value, non_blocking=True)
        torch.cuda.synchronize()  # also keeps the trainer's clock in step with the GPU
        self._call_count += 1
        if self._call_count <= EAGER_WARMUP_STEPS:
            with torch.cuda.stream(self._stream):
                self._loss = self._train_step(self._inputs)
            torch.cuda.synchronize()
            return self._loss
        if self._call_count == EAGER_WARMUP_STEPS + 1:
            # "thread_local" lets the loader's thread pin memory during the capture.
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._loss = self._train_step(self._inputs)
        self._graph.replay()
        return self._loss
