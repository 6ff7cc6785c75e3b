"""Renders crops one by one with OpenCV, for a CPU. It skips each step that a crop does not use."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.datasets.image_store import TEXTURE_SIZE, unpack_image
from training.transforms.occlusion import has_occluder, is_occluded
from training.transforms.parameters import (
    CropParameters,
    compute_face_grid,
    compute_sample_offsets,
    map_to_source,
)
from training.transforms.photometry import (
    NOISE_FIELD_STD,
    apply_tone_curve,
    compute_illumination,
    make_noise_field,
)

type Array = NDArray[Any]

_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP


class OpenCvRenderer:
    def __init__(self, pixels: Tensor, textures: Tensor, crop_size: int, max_halvings: int) -> None:
        """`pixels` and `textures` are those of an `ImageStore`."""
        self._pixels = pixels.numpy()
        self._textures = unpack_image(textures.numpy())
        self._noise_field = make_noise_field(crop_size).numpy()
        self._size = crop_size
        self._max_halvings = max_halvings
        axis = np.arange(crop_size, dtype=np.float32)
        self._pixel_grid = np.dstack(np.meshgrid(axis, axis))

    def __call__(self, parameters: CropParameters) -> Tensor:
        crops, outside_masks = self._sample_sources(parameters)
        self._fill_occluded_pixels(crops, outside_masks, parameters)
        output = self._apply_photometry(crops, parameters)
        for index in parameters.occlusion.has_black_border.nonzero()[:, 0].tolist():
            if (mask := outside_masks[index]) is not None:
                cv2.bitwise_xor(output[index], output[index], output[index], mask)
        return torch.from_numpy(output)

    def _evaluate_field(
        self, parameters: CropParameters, is_used: Tensor, field: Callable[..., Any], *rows: Tensor
    ) -> dict[int, Array]:
        """Evaluate `field(x, y, *rows)` on the face grid of the crops where `is_used`, by index."""
        (indices,) = is_used.nonzero(as_tuple=True)
        if not len(indices):
            return {}
        grid = compute_face_grid(parameters.face_from_crop[indices], self._size)
        values = field(*grid, *(tensor[indices] for tensor in rows))
        return dict(zip(indices.tolist(), values.numpy(), strict=True))

    def _to_pixel_matrices(self, face_from_crop: Tensor, scales: Tensor, shifts: Any) -> Array:
        """Return the (B, 2, 3) maps from a crop's pixels to `scales * face + shifts`."""
        matrices = (face_from_crop * scales[..., None]).double().numpy()
        matrices[..., 2] += shifts - matrices[..., :2].sum(2) * (self._size - 1) / 2
        return matrices

    def _sample_sources(self, parameters: CropParameters) -> tuple[list[Array], list[Array | None]]:
        """Return each crop's four-channel pixels, and its mask of those outside the bounds."""
        source = parameters.source
        scales, shifts = source.source_from_face.split(2, 1)
        matrices = self._to_pixel_matrices(parameters.face_from_crop, scales, shifts.numpy())
        deformed_maps = self._evaluate_field(
            parameters,
            source.waves[..., 3:].any((1, 2)),
            lambda *arguments: torch.stack(map_to_source(*arguments), -1),
            source.waves,
            source.source_from_face,
        )
        last = self._size - 1
        corners = matrices @ ((0, last, 0, last), (0, 0, last, last), (1, 1, 1, 1))
        bounds = source.bounds.numpy()
        is_inside = ((corners >= bounds[:, :2, None]) & (corners <= bounds[:, 2:, None])).all(
            (1, 2)
        )
        sample_offsets = compute_sample_offsets(parameters, self._max_halvings).numpy()
        is_blurred = source.blurs.any((1, 2)).tolist()
        halving_counts = parameters.halving_counts.tolist()
        crops = []
        outside_masks: list[Array | None] = []
        for index, (offset, width, height) in enumerate(source.layouts.tolist()):
            image = unpack_image(self._pixels[offset : offset + width * height].reshape(height, -1))
            source_map = deformed_maps.get(index)
            needs_map = source_map is not None or is_blurred[index]
            if source_map is None and (needs_map or not is_inside[index]):
                source_map = cv2.transform(self._pixel_grid, matrices[index])
            if source_map is not None and needs_map:
                crops.append(_average_samples(image, source_map, sample_offsets[index]))
            else:
                crops.append(self._warp_image(image, matrices[index], halving_counts[index]))
            if source_map is None:
                outside_masks.append(None)
            else:
                x1, y1, x2, y2 = bounds[index].tolist()
                inside_mask = cv2.inRange(source_map, (x1, y1), (x2, y2))
                outside_masks.append(cv2.bitwise_not(inside_mask))
        return crops, outside_masks

    def _warp_image(self, image: Array, matrix: Array, halving_count: int) -> Array:
        if halving_count:
            scale = 0.5**halving_count
            shift = (scale - 1) / 2
            matrix = matrix @ ((scale, 0, shift), (0, scale, shift), (0, 0, 1))
        side_length = self._size << halving_count
        shape = side_length, side_length
        crop = cv2.warpAffine(image, matrix, shape, None, _LINEAR, cv2.BORDER_REPLICATE)
        for _ in range(halving_count):
            crop = cv2.resize(crop, None, None, 0.5, 0.5, cv2.INTER_AREA)
        return crop

    def _fill_occluded_pixels(
        self, crops: list[Array], outside_masks: list[Array | None], parameters: CropParameters
    ) -> None:
        occlusion = parameters.occlusion
        shapes = occlusion.shapes
        covered_masks = self._evaluate_field(parameters, has_occluder(shapes), is_occluded, shapes)
        matrices = self._to_pixel_matrices(
            parameters.face_from_crop, occlusion.texture_scales[:, None], TEXTURE_SIZE / 2
        )
        has_black_border = occlusion.has_black_border.tolist()
        shape = self._size, self._size
        for index, texture_index in enumerate(occlusion.texture_indices.tolist()):
            border_mask = None if has_black_border[index] else outside_masks[index]
            if border_mask is None and index not in covered_masks:
                continue
            texture = self._textures[texture_index]
            fill = cv2.warpAffine(texture, matrices[index], shape, None, _NEAREST, cv2.BORDER_WRAP)
            if border_mask is not None:
                cv2.copyTo(fill, border_mask, crops[index])
            if index in covered_masks:
                opacity, *color = occlusion.fills[index].tolist()
                blend = np.c_[(1 - opacity) * np.eye(4), opacity * np.array((*color, 0))]
                mask = covered_masks[index].view(np.uint8)
                cv2.copyTo(cv2.transform(fill, blend), mask, crops[index])

    def _apply_photometry(self, crops: list[Array], parameters: CropParameters) -> Array:
        photometry = parameters.photometry
        gradients = photometry.gradients
        shadows = photometry.shadows
        is_uneven = gradients.any(1) | (shadows[:, 3::2] < 1).any(1)
        gains = self._evaluate_field(
            parameters, is_uneven, compute_illumination, gradients, shadows
        )
        curves = apply_tone_curve(
            torch.arange(256), photometry.gammas[:, None], photometry.hazes[:, None]
        )
        lookup_tables = curves.round().to(torch.uint8).numpy()
        color_matrices = photometry.color_matrices.numpy()
        noise_gains = (photometry.noise_stds / NOISE_FIELD_STD).tolist()
        output = np.empty((len(crops), self._size, self._size, 3), np.uint8)
        for index, (column, row) in enumerate(photometry.noise_offsets.tolist()):
            crop = cv2.cvtColor(crops[index], cv2.COLOR_RGBA2RGB)
            if index in gains:  # in floating point, since a shadow can undo a saturating gain
                colors = cv2.transform(crop.astype(np.float32), color_matrices[index])
                crop = cv2.multiply(colors, cv2.merge([gains[index]] * 3), dtype=cv2.CV_8U)
            else:
                crop = cv2.transform(crop, color_matrices[index])
            crop = cv2.LUT(crop, lookup_tables[index], output[index])
            if noise_gains[index]:
                noise = self._noise_field[row : row + self._size, column : column + self._size]
                cv2.addWeighted(crop, 1, noise, noise_gains[index], 0, crop, cv2.CV_8U)
        return output


def _average_samples(image: Array, source_map: Array, sample_offsets: Array) -> Array:
    """Average the samples of `image` at the (size, size, 2) map plus each of the (S, 2) offsets."""
    positions = source_map.view(np.complex64)
    # Equal offsets repeat equally often, so the mean of the distinct ones is the same.
    distinct_offsets = dict.fromkeys(sample_offsets.view(np.complex64).ravel())
    maps = np.concatenate([positions + offset for offset in distinct_offsets]).view(np.float32)
    samples = cv2.remap(image, maps, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    if len(distinct_offsets) == 1:
        return samples
    means = cv2.reduce(samples.reshape(len(distinct_offsets), -1), 0, cv2.REDUCE_AVG)
    return means.reshape(*source_map.shape[:2], -1)
