"""The input image. It is never rotated as a whole: crops and pyramid levels are."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from export.mobile.geometry import (
    QUARTER_TURN,
    apply_transform,
    compose_transforms,
    compute_bounding_box,
)
from export.mobile.tracing import Tensor, branch, concatenate, for_loop, op, to_tensor
from facealign_sdk.model.manifest import PredictorConfig


class Frame(NamedTuple):
    source: Tensor
    """(H, W, C) uint8, as it was passed."""
    quarter_turns: Tensor
    """The clockwise rotation, 0 to 3, from `source` to the upright image."""
    size: Tensor
    """Of the upright image."""
    source_from_image: Tensor
    flat_source: Tensor
    color_indices: Tensor
    """The channels to read: one of a gray image, or else three, without alpha."""
    strides: Tensor
    """(2, 1) bytes from one pixel to the next, in x and in y."""
    last_corner: Tensor
    """(2, 1): the largest x and y at which a 2x2 block of pixels starts."""
    neighbor_offsets: Tensor
    """(colors * 4, 1) bytes from the start of such a block, by color, row and column."""


def get_image_size(image: Tensor) -> Tensor:
    return op("Shape", image)[[1, 0]].astype(np.float32)


def rotate_size(size: Tensor, quarter_turns: Tensor) -> Tensor:
    return size[to_tensor([[0, 1], [1, 0]] * 2)[quarter_turns]]


def make_inverse_rotation(source_size: Tensor, quarter_turns: Tensor) -> Tensor:
    """Return `source_from_rotated` for an image that was rotated clockwise."""
    matrices = np.array([np.linalg.matrix_power(QUARTER_TURN.T, count) for count in range(4)])
    is_reversed = np.float32(matrices.sum(1, keepdims=True) < 0)
    shift = to_tensor(is_reversed)[quarter_turns] * (source_size - 1)
    return concatenate(to_tensor(matrices)[quarter_turns], shift)


def make_frame(source: Tensor, rotation_degrees: Tensor) -> Frame:
    quarter_turns = rotation_degrees / 90 % 4
    source_size = get_image_size(source)
    size = rotate_size(source_size, quarter_turns)
    source_from_image = make_inverse_rotation(source_size, quarter_turns)
    shape = op("Shape", source)
    color_indices = op("Range", 0, op("Where", shape[2] > 2, 3, 1), 1)
    strides = concatenate(shape[2:], shape[2:] * shape[1]).reshape(2, 1)
    sides = source_size.reshape(2, 1)
    steps = op("Where", sides > 1, strides, 0)  # a side of one pixel has no neighbor
    offsets = color_indices[:, None] + (steps * [[0, 1, 0, 1], [0, 0, 1, 1]]).reduce("Sum", 0)
    return Frame(
        source,
        quarter_turns,
        size,
        source_from_image,
        source.reshape(-1),
        color_indices,
        strides.astype(np.int32),
        op("Relu", sides - 2),
        offsets.reshape(-1, 1).astype(np.int32),
    )


def rotate_image(image: Tensor, quarter_turns: Tensor) -> Tensor:
    """Rotate (H, W, C) clockwise."""

    def rotate_planes() -> Tensor:
        planes = image.transpose(2, 0, 1)
        planes = for_loop(quarter_turns, lambda _, last: last[:, ::-1].transpose(0, 2, 1), planes)
        return planes.transpose(1, 2, 0)

    return branch(quarter_turns > 0, rotate_planes, lambda: image)


def slice_region(frame: Frame, region: Tensor) -> Tensor:
    """Return the unrotated pixels of a box of the upright image. Its maximum is exclusive."""
    corners = apply_transform(frame.source_from_image, region - 0.5) + 0.5
    box = compute_bounding_box(corners).astype(np.int64)
    return op("Slice", frame.source, box[0], box[1], [1, 0])


def warp_crop(frame: Frame, image_from_crop: Tensor, config: PredictorConfig) -> Tensor:
    """Resample a (size, size, 3) crop bilinearly, with a black border, rounding as OpenCV does.

    The samples are gathered from the source's bytes. Unlike GridSample, which needs float planes,
    that costs the same for a face of any size. K is the number of samples in a crop pixel, and P
    the number of crop pixels.
    """
    crop_size = config.size
    source_from_crop = compose_transforms(frame.source_from_image, image_from_crop)
    crop_from_sample = _select_subsamples(image_from_crop[0].reduce("L2"), config)
    source_from_sample = (crop_from_sample @ source_from_crop).transpose(2, 0, 1)
    steps = np.arange(crop_size, dtype=np.float32)
    # ONNX Runtime folds this (3, P) grid as it loads the graph.
    grid = (op("Expand", plane, [crop_size, crop_size]) for plane in (steps, steps[:, None], 1.0))
    positions = (source_from_sample @ concatenate(*grid).reshape(3, -1)).reshape(2, -1)
    corners = op("Min", op("Relu", positions), frame.last_corner).astype(np.int32)
    distances = (positions - corners.astype(np.float32))[:, None] - np.float32([[0], [1]])
    tent_weights = op("HardSigmoid", op("Abs", distances), alpha=-1.0, beta=1.0)
    x_weights, y_weights = tent_weights.split(2)  # each (1, 2 neighbors, K * P)
    weights = (y_weights.reshape(2, 1, -1) * x_weights).reshape(4, -1)
    x_offsets, y_offsets = (corners * frame.strides).split(2)
    indices = (x_offsets + y_offsets + frame.neighbor_offsets).reshape(-1)
    values = op("GatherElements", frame.flat_source, indices).astype(np.float32)
    values = op("Reshape", values, concatenate([-1], op("Shape", weights)))  # (colors, 4, K * P)
    samples = op("Round", (values * weights).reduce("Sum", 1))
    crop = op("Reshape", samples, [0, -1, crop_size**2]).reduce("Mean", 1) + 0.5
    planes = op("Expand", crop.astype(np.uint8), [3, 1])
    return planes.transpose().reshape(crop_size, crop_size, 3)


def _select_subsamples(scale: Tensor, config: PredictorConfig) -> Tensor:
    """Return (K, 3, 3) shifts to the samples whose mean is a crop pixel, at a downscale factor."""
    shifts, lower_limits, upper_limits = [], [], []
    for halving_count in range(config.max_halvings + 1):
        multiple = 2**halving_count
        offsets = (np.arange(multiple) + 0.5) / multiple - 0.5
        limit = config.max_downscale * multiple
        for x, y in itertools.product(offsets, repeat=2):
            shifts.append([[1, 0, 0], [0, 1, 0], [x, y, 1]])
            lower_limits.append(limit / 2 if halving_count else -math.inf)
            upper_limits.append(limit if halving_count < config.max_halvings else math.inf)
    return to_tensor(shifts).select_rows((scale > lower_limits) & (scale <= upper_limits))
