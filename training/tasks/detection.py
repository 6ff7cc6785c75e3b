"""The detector's task: mark the cells at face centers in a tile, and regress their boxes."""

import torch
from torch import Tensor, nn

from facealign_sdk.geometry import FloatArray
from training.config import RunOptions, TrainingConfig
from training.tasks.anchor_table import load_anchor_table
from training.tasks.base import MIN_VALIDATION_BATCH_SIZE, Backend, Tensors, move_to_device
from training.tasks.losses import compute_box_loss, compute_presence_loss
from training.tasks.tile_sampler import TileSampler

_VALIDATION_TILE_COUNT = 2048


def _crop_center(maps: Tensor) -> Tensor:
    """Return the central half of the rows and columns of (B, S, S, ...) `maps`."""
    margin = maps.shape[1] // 4
    return maps[:, margin:-margin, margin:-margin].contiguous()


def _compute_cell_loss(grid: Tensor, targets: Tensors) -> Tensor:
    cells = grid.flatten(1, 2)
    presence_loss = compute_presence_loss(
        cells[..., 0], targets["is_positive"], targets["presence_weights"]
    )
    box_loss = compute_box_loss(cells[..., 1:], targets["boxes"], targets["box_weights"])
    return presence_loss + box_loss


class DetectionTask:
    template: FloatArray | None = None

    def __init__(self, config: TrainingConfig, options: RunOptions) -> None:
        table = load_anchor_table(config, options.data_root)
        self.backend = Backend(table.store, options)
        self._batch_size = config.batch
        self._has_center_crop = config.tiles.center_crop
        self._sampler = TileSampler(config, self.backend, table.columns)
        self._distribution = table.distribution.to(self.backend.device)
        self._validation_distribution = table.validation_distribution.to(self.backend.device)

    def sample_batch(self) -> Tensors:
        rows = self.backend.rng.sample_indices(self._batch_size, self._distribution)
        batch = self._sampler.sample(rows)
        if self._has_center_crop:
            batch["center_image"] = _crop_center(batch["image"])
        return batch

    def compute_loss(self, outputs: Tensors, targets: Tensors, progress: Tensor) -> Tensor:
        loss = _compute_cell_loss(outputs["cells"], targets)
        if "center_cells" not in outputs:
            return loss
        grid_shape = outputs["cells"].shape[1:3]
        center_targets = {
            key: _crop_center(targets[key].unflatten(1, grid_shape)).flatten(1, 2)
            for key in ("is_positive", "presence_weights", "boxes", "box_weights")
        }
        return loss + _compute_cell_loss(outputs["center_cells"], center_targets)

    def validate(self, network: nn.Module) -> dict[str, float]:
        """Return the mean loss on augmented tiles of the held-out images."""
        rng = self.backend.rng
        rng.set_seed("validation")
        batch_size = max(self._batch_size, MIN_VALIDATION_BATCH_SIZE)
        losses = []
        for _ in range(0, _VALIDATION_TILE_COUNT, batch_size):
            rows = rng.sample_indices(batch_size, self._validation_distribution)
            batch = move_to_device(self._sampler.sample(rows), network)
            losses.append(self.compute_loss(network(batch["image"]), batch, torch.ones(())))
        return {"loss": torch.stack(losses).mean().item()}
