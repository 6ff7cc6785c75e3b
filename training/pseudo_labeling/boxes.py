"""Matching of predicted boxes with labeled ones."""

import numpy as np

from facealign_sdk.geometry import FloatArray, compute_box_size


def compare_boxes(box: FloatArray, others: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compare a (4,) box with each of (N, 4) `others`.

    Returns:
        (N,) distances between centers, in units of the larger box's size, and (N,) ratios of the
        larger size to the smaller.
    """
    size = compute_box_size(box)
    other_sizes = np.sqrt((others[:, 2:] - others[:, :2]).prod(1))
    offsets = (others[:, :2] + others[:, 2:] - box[:2] - box[2:]) / 2
    larger_sizes = np.maximum(size, other_sizes)
    return np.hypot(*offsets.T) / larger_sizes, larger_sizes / np.minimum(size, other_sizes)
