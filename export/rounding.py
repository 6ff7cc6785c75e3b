"""Rounding of convolution weights in which the errors of correlated inputs cancel.

Adjacent activations are similar and non-negative, so independent rounding errors would add up.
Both functions take (out, in, height, width) weights in quantization steps.
"""

import numpy as np
from numpy.typing import NDArray

from facealign_sdk.geometry import FloatArray

_MAX_WEIGHT = 64  # with `reduce_range`


def round_kernels(steps: FloatArray) -> NDArray[np.int8]:
    """Round so that each kernel's errors sum to at most half a step (Guo et al.'s SQuant, 2022).

    A 1x1 filter is balanced across its input channels.

    >>> round_kernels(np.array([[[[0.4, 0.45, 0.3]]]])).ravel().tolist()
    [0, 1, 0]
    """
    kernel_area = steps.shape[2] * steps.shape[3]
    groups = steps.reshape(-1, kernel_area if kernel_area > 1 else steps.shape[1])
    rounded = groups.round()
    errors = rounded - groups
    excess = errors.sum(1, keepdims=True).round()
    ranks = (-errors * np.sign(excess)).argsort(1).argsort(1)
    rounded -= np.sign(excess) * (ranks < np.abs(excess))
    return rounded.clip(-_MAX_WEIGHT, _MAX_WEIGHT).reshape(steps.shape).astype(np.int8)


def round_stem(steps: FloatArray) -> NDArray[np.int8]:
    """Round the first layer. Green absorbs the accumulated error, so red and blue stay equal."""
    pixels = steps.transpose(0, 2, 3, 1)
    red, green, blue = pixels.reshape(len(pixels), -1, 3).transpose(2, 0, 1)
    targets = green + red - red.round() + blue - blue.round()
    green = np.diff(targets.cumsum(1).round(), prepend=0).clip(-_MAX_WEIGHT, _MAX_WEIGHT)
    rounded = np.dstack((red, green, blue)).round().reshape(pixels.shape)
    return rounded.transpose(0, 3, 1, 2).astype(np.int8)
