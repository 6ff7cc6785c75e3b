"""Samples a detector's augmented tiles, with the targets of their cells.

The face frame is here centered on a tile's anchor, in units of the anchor's size.
"""

import math

import torch
from torch import Tensor

from training.config import TileConfig, TrainingConfig
from training.tasks.base import Backend, Tensors
from training.transforms.deformation import sample_waves
from training.transforms.occlusion import Occlusion, sample_occlusion
from training.transforms.parameters import CropParameters, Source
from training.transforms.pasting import (
    MAX_UPSCALE,
    AnchorLayout,
    append_pasted_boxes,
    arrange_pairs,
    paste_heads,
)
from training.transforms.photometry import Photometry, sample_photometry
from training.transforms.placement import Placement, make_similarity

TILE_SIZE = 128
STRIDE = 8
_MIN_ANTIALIASED_DOWNSCALE = 1.5
_ABSENT_OFFSET = 1e4  # tile pixels; moves a box out of every cell
_MASK_POSE = 0, 0.2, 1, 0  # center and x axis in the frame of an upright face
_SHADOW_FRACTION = 0.7  # of low-key portraits; the others get a steep gradient


def compute_cell_targets(
    centers: Tensor, sizes: Tensor, valid: Tensor, config: TileConfig
) -> Tensors:
    """Assign each cell of each tile to its nearest face.

    Args:
        centers: (B, K, 2) offsets of the faces from the tile's center, in pixels.
        sizes: (B, K) in pixels.
        valid: (B, K) 0 for an ignored face.

    Returns:
        For the C cells, row by row: `is_positive`, `presence_weights` and `box_weights` (B, C),
        and `boxes` (B, C, 3), the face's offset in face sizes and its log size in strides.
    """
    axis = torch.arange(0, TILE_SIZE, STRIDE, device=sizes.device) + (STRIDE - TILE_SIZE) / 2
    cells = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2).flatten(0, 1)
    radii = (0.18 * sizes).clamp(min=0.72 * STRIDE)[:, None]
    squares_x, squares_y = (
        ((coordinates[:, None] - axis[:, None]) / radii).square()
        for coordinates in centers.unbind(2)
    )
    # Parts of a face that belongs to the next level of the pyramid count as background.
    squares_y = squares_y + 99 * (sizes >= 1.5 * config.max_face_size)[:, None]
    squares, indices = (squares_x[:, None] + squares_y[:, :, None]).flatten(1, 2).min(2)
    distances = squares.sqrt()
    cell_sizes = sizes.gather(1, indices)
    is_centered = (distances <= 1) & (valid.gather(1, indices) > 0)
    is_large = cell_sizes >= 1.1 * config.max_face_size
    is_positive = (is_centered & ~is_large & (cell_sizes > 0.9 * config.min_face_size)).float()
    # A large face has more cells than a small one, but should not weigh much more.
    cell_counts = torch.zeros_like(sizes).scatter_add(1, indices, is_positive).clamp(min=1)
    positive_weights = is_positive * cell_counts.gather(1, indices).rsqrt()
    offsets = centers.gather(1, indices[..., None].expand(-1, -1, 2)) - cells
    units = cell_sizes[..., None]
    return {
        "is_positive": is_positive,
        "presence_weights": positive_weights + (distances > 1.6),
        "boxes": torch.cat(((offsets / units).clamp(-2, 2), (units / STRIDE).log()), 2),
        "box_weights": positive_weights + config.large_box_weight * (is_centered & is_large),
    }


class TileSampler:
    def __init__(self, config: TrainingConfig, backend: Backend, columns: Tensors) -> None:
        """`columns` are those of the `AnchorTable` whose images `backend` holds."""
        self._config = config
        self._rng = backend.rng
        self._store = backend.store
        self._columns = {key: values.to(backend.device) for key, values in columns.items()}
        self._render = backend.create_renderer(TILE_SIZE, 1)
        self._mask_pose = torch.tensor(_MASK_POSE, device=backend.device)

    @torch.no_grad()
    def sample(self, rows: Tensor) -> Tensors:
        """Return `image`, (B, TILE_SIZE, TILE_SIZE, 3) uint8, and `compute_cell_targets`."""
        rng = self._rng
        augmentation = self._config.augmentation
        batch = {key: values[rows] for key, values in self._columns.items()}
        anchor_centers = batch["anchors"][:, :2]
        anchor_sizes = batch["anchors"][:, 2]
        layout = self._sample_layout(anchor_sizes, batch["is_background"])
        placement = self._sample_placement(layout, batch["is_background"])
        is_inverted = torch.zeros_like(anchor_sizes)
        if self._config.tiles.inverted:
            is_inverted = rng.sample_flags(len(rows), self._config.tiles.inverted)
            signs = 1 - 2 * is_inverted
            placement = make_similarity(placement.factors * signs, placement.centers * signs)
        tile_sizes = layout.sizes
        signs = 1 - 2 * rng.sample_flags(len(rows), augmentation.flip)
        stretches = rng.sample_normal(len(rows), std=augmentation.stretch_std)
        stretches *= rng.sample_flags(len(rows), augmentation.stretch * augmentation.strength)
        face_scales = torch.stack((anchor_sizes * signs * stretches.exp(), anchor_sizes), 1)
        source, halving_counts = self._sample_source(batch, face_scales, tile_sizes)
        parameters = CropParameters(
            placement.to_matrices(),
            halving_counts,
            source,
            self._sample_occlusion(tile_sizes, batch["is_background"]),
            self._sample_photometry(batch["is_background"], batch["is_scene"]),
        )
        boxes = batch["boxes"]
        face_centers = (boxes[..., :2] - anchor_centers[:, None]) / face_scales[:, None]
        centers = torch.view_as_real(placement.invert().apply(torch.view_as_complex(face_centers)))
        sizes = boxes[..., 2:3] * (tile_sizes / anchor_sizes)[:, None, None]
        centers = centers + _ABSENT_OFFSET * is_inverted[:, None, None]
        boxes = torch.cat((centers, sizes, boxes[..., 3:]), 2)
        images = self._render(parameters)
        if self._config.tiles.pasting:
            paste_heads(images, parameters.face_from_crop, layout.is_front)
            boxes = append_pasted_boxes(boxes, layout.is_front)
        targets = compute_cell_targets(
            boxes[..., :2], boxes[..., 2], boxes[..., 3], self._config.tiles
        )
        return targets | {"image": images}

    def _sample_layout(self, anchor_sizes: Tensor, is_background: Tensor) -> AnchorLayout:
        rng = self._rng
        tiles = self._config.tiles
        count = len(anchor_sizes)
        max_sizes = (MAX_UPSCALE * anchor_sizes).clamp(tiles.min_face_size, tiles.max_face_size)
        exponents = rng.sample_uniform(count) ** 1.2  # nearly log-uniform, with more small faces
        face_sizes = tiles.min_face_size * (max_sizes / tiles.min_face_size) ** exponents
        background_sizes = anchor_sizes / (0.9 * 8 ** rng.sample_uniform(count).square())
        positions = (rng.sample_uniform(count, 2) - rng.sample_uniform(count, 2)) * TILE_SIZE / 2
        layout = AnchorLayout(
            torch.where(is_background > 0, background_sizes, face_sizes),
            torch.view_as_complex(positions),
            torch.zeros_like(is_background, dtype=torch.bool),
        )
        return arrange_pairs(rng, tiles, layout, anchor_sizes, is_background)

    def _sample_placement(self, layout: AnchorLayout, is_background: Tensor) -> Placement:
        rng = self._rng
        tiles = self._config.tiles
        count = len(is_background)
        degrees = torch.where(
            rng.sample_uniform(count) < tiles.rolled,
            rng.sample_uniform(count, low=-tiles.max_roll, high=tiles.max_roll),
            rng.sample_normal(count, std=tiles.degrees),
        )
        factors = torch.polar(1 / layout.sizes, degrees * math.pi / 180)
        shifts = is_background[:, None] * rng.sample_uniform(count, 2, low=-1.6, high=1.6)
        return make_similarity(factors, torch.view_as_complex(shifts) - factors * layout.positions)

    def _sample_source(
        self, batch: Tensors, face_scales: Tensor, tile_sizes: Tensor
    ) -> tuple[Source, Tensor]:
        """Read the smallest stored copy that needs no upscaling. Also return the halving counts."""
        rng = self._rng
        tiles = self._config.tiles
        augmentation = self._config.augmentation
        image_indices = batch["image_indices"]
        count = len(image_indices)
        downscales = face_scales[:, 1] / tile_sizes
        min_downscales = 1 + rng.sample_flags(count, tiles.aliasing)
        copy_downscales = self._store.scales[image_indices][:, 1:, 0] * downscales[:, None]
        levels = (copy_downscales >= min_downscales[:, None]).sum(1)
        layouts = self._store.layouts[image_indices, levels]
        level_scales = self._store.scales[image_indices, levels]
        downscales = downscales * level_scales[:, 1]
        centers = (batch["anchors"][:, :2] + 0.5) * level_scales - 0.5
        blurs = downscales * rng.sample_flags(count, augmentation.blur * augmentation.strength)
        source = Source(
            layouts,
            torch.cat((face_scales * level_scales, centers), 1),
            torch.cat((torch.zeros_like(centers), layouts[:, 1:].float()), 1) - 0.5,
            sample_waves(rng, count, 0, 0),
            rng.sample_normal(count, 2, 2, std=tiles.blur_std) * blurs[:, None, None],
        )
        is_antialiased = rng.sample_uniform(count) < tiles.antialiasing
        return source, (is_antialiased & (downscales > _MIN_ANTIALIASED_DOWNSCALE)).long()

    def _sample_occlusion(self, tile_sizes: Tensor, is_background: Tensor) -> Occlusion:
        rng = self._rng
        count = len(tile_sizes)
        shifts = torch.nn.functional.pad(rng.sample_normal(count, 2, std=0.03), (0, 2))
        return sample_occlusion(
            rng,
            self._config.augmentation,
            self._config.occlusion,
            tile_sizes * rng.sample_uniform(count, low=1, high=1.6),
            len(self._store.textures),
            (self._mask_pose + shifts, 1 - is_background),
        )

    def _sample_photometry(self, is_background: Tensor, is_scene: Tensor) -> Photometry:
        rng = self._rng
        augmentation = self._config.augmentation
        count = len(is_background)
        is_low_key = rng.sample_flags(count, augmentation.low_key * augmentation.strength)
        # A shadow is centered on the anchor, so in a scene it would hide the other faces.
        is_shadowed = is_low_key * (1 - is_scene) * rng.sample_flags(count, _SHADOW_FRACTION)
        photometry = sample_photometry(rng, augmentation, is_shadowed)
        steep_gradients = (is_low_key - is_shadowed)[:, None] * rng.sample_normal(count, 2, std=1.2)
        # Without dark frames, the detector takes the noise in a shadow for a distant crowd.
        is_noise = rng.sample_uniform(count) < is_background * self._config.tiles.sensor_noise
        gains = torch.where(is_noise, 0.4 * rng.sample_uniform(count) ** 3, 1)
        noise_stds = 0.5 * 32 ** rng.sample_uniform(count)
        return photometry._replace(
            color_matrices=photometry.color_matrices * gains[:, None, None],
            gradients=photometry.gradients + steep_gradients,
            gammas=photometry.gammas * (1 + is_low_key * rng.sample_uniform(count)),
            hazes=torch.where(is_noise, 0.5 * rng.sample_uniform(count) ** 3, photometry.hazes),
            noise_stds=torch.where(is_noise, noise_stds, photometry.noise_stds),
        )
