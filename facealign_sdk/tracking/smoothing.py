"""Temporal smoothing of a face's points."""

import math

import numpy as np

from facealign_sdk.geometry import FloatArray, as_complex
from facealign_sdk.markup import Markup
from facealign_sdk.tracking.config import MOTION_THRESHOLD, SMOOTHING_TIME_CONSTANT_SECONDS


class Smoother:
    """An exponential filter that each region of the markup disables while it moves.

    A blink or speech is therefore followed without lag on a still head. A point outside every
    region, such as one of the `iris_count` points after the landmarks, is a region of its own. In
    a triangulated markup it joins the region that is nearest in the (N, 2) `mean_shape`, so that
    neighboring vertices have the same lag.
    """

    def __init__(self, markup: Markup, mean_shape: FloatArray, iris_count: int = 0) -> None:
        labels = np.arange(len(markup) + iris_count)
        for index, region in enumerate(markup.regions.values()):
            labels[list(region)] = -1 - index
        members = np.flatnonzero(labels < 0)
        if markup.triangles and members.size:
            distances = np.abs(as_complex(mean_shape) - as_complex(mean_shape[members]).T)
            labels[: len(markup)] = labels[members[distances.argmin(1)]]
        unique_labels, self.region_indices = np.unique(labels, return_inverse=True)
        is_member = unique_labels[:, None] == labels
        self.region_means = (is_member / is_member.sum(1, keepdims=True)).astype(np.float32)

    def compute_lag(
        self, steps: FloatArray, face_size: float, elapsed_seconds: float
    ) -> FloatArray:
        """Return the (N, 1) fraction of each point's step that the smoothed point does not take.

        `steps` is (N, 2): the measured points minus the previous smoothed ones, in pixels.
        """
        squared_threshold = (MOTION_THRESHOLD * face_size) ** 2
        motion_ratios = self.region_means.dot(np.abs(as_complex(steps)) ** 2) / squared_threshold
        decay = math.exp(-elapsed_seconds / SMOOTHING_TIME_CONSTANT_SECONDS)
        return (np.maximum(1 - motion_ratios**2, 0) * decay).take(self.region_indices, 0)
