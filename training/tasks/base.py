"""What the trainer needs from a task, and where a task's batches are rendered."""

from typing import Protocol

import torch
from torch import Tensor, nn

from facealign_sdk.geometry import FloatArray
from training.config import RunOptions
from training.datasets.image_store import ImageStore
from training.networks import select_device
from training.transforms.opencv_renderer import OpenCvRenderer
from training.transforms.parameters import Renderer
from training.transforms.rng import Rng
from training.transforms.torch_renderer import TorchRenderer

type Tensors = dict[str, Tensor]

MIN_VALIDATION_BATCH_SIZE = 64
_MAX_MEMORY_FRACTION = 0.6  # of a GPU's free memory, for images; activations need the rest


class Backend:
    """The device that holds the images and samples the batches, with its renderer.

    If `is_resident`, that is the training device, and torch renders inside the training step.
    Otherwise OpenCV renders on the host, which also serves data too large for a GPU.
    """

    def __init__(self, store: ImageStore, options: RunOptions) -> None:
        training_device = select_device()
        self.is_resident = options.renderer == "torch" or (
            options.renderer == "auto"
            and training_device.type == "cuda"
            and store.byte_count < _MAX_MEMORY_FRACTION * torch.cuda.mem_get_info()[0]
        )
        self._compile = options.compile
        self.device = training_device if self.is_resident else torch.device("cpu")
        self.store = store.to(self.device)
        self.rng = Rng(self.device)

    def create_renderer(self, crop_size: int, max_halvings: int) -> Renderer:
        arguments = self.store.pixels, self.store.textures, crop_size, max_halvings
        if self.is_resident:
            return TorchRenderer(*arguments, compiled=self._compile)
        return OpenCvRenderer(*arguments)


class Task(Protocol):
    backend: Backend
    template: FloatArray | None

    def sample_batch(self) -> Tensors:
        """Sample a training batch with `backend.rng`: `image`, and the targets of the loss."""

    def compute_loss(self, outputs: Tensors, targets: Tensors, progress: Tensor) -> Tensor:
        """`progress` runs from 0 to 1 over the run."""

    def validate(self, network: nn.Module) -> dict[str, float]:
        """Compute metrics on the held-out images."""


def move_to_device(batch: Tensors, network: nn.Module) -> Tensors:
    """Return `batch` on the device of `network`."""
    device = next(network.parameters()).device
    return {key: values.to(device) for key, values in batch.items()}
