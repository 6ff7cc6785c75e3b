"""Shot boundaries, so that a face after a cut does not take an earlier face's id."""

from typing import NamedTuple

import numpy as np

from export.mobile.frame import Frame
from export.mobile.records import RowLayout
from export.mobile.tracing import Tensor, add_node, branch, concatenate, for_loop, op, to_tensor
from facealign_sdk.tracking import config

_HISTORY_LENGTH = 4  # the previous frame, then the last frames of three earlier shots
_WIDTH, _HEIGHT = config.THUMBNAIL_SIZE
_PIXEL_COUNT = _WIDTH * _HEIGHT
_TIE_OFFSET = 2**-8  # pixels; keeps a whole coordinate from being rounded down


class ShotState(NamedTuple):
    """All zeros before the first frame."""

    thumbnails: Tensor
    shot_indices: Tensor
    """For each thumbnail, counted from 1; 0 marks an unused entry."""
    shot_count: Tensor
    previous_change: Tensor


SHOT_LAYOUT = RowLayout(
    ShotState,
    thumbnails=(_HISTORY_LENGTH, _PIXEL_COUNT),
    shot_indices=(_HISTORY_LENGTH,),
    shot_count=(),
    previous_change=(),
)


def update_shots(frame: Frame, state: ShotState) -> ShotState:
    """Return the next state, whose `shot_indices[0]` is this frame's shot."""
    thumbnail, previous = _make_thumbnail(frame), state.thumbnails[0]
    is_first = state.shot_count.equals(0)
    change = op("Where", is_first, 0.0, op("Abs", previous - thumbnail).reduce("Mean"))

    def continue_shot() -> ShotState:
        return ShotState(
            concatenate(thumbnail[None], state.thumbnails[1:]),
            op("Max", state.shot_indices, np.eye(_HISTORY_LENGTH)[0]),
            op("Max", state.shot_count, 1.0),
            change,
        )

    def try_resume_shot(step: Tensor, shot_index: Tensor) -> Tensor:
        entry = _HISTORY_LENGTH - 1 - step  # the oldest first, so that the latest match remains
        is_same = ~_is_different_shot(state.thumbnails[entry], thumbnail)
        ended_index = state.shot_indices[entry]
        return op("Where", is_same & (ended_index > 0), ended_index, shot_index)

    def change_shot() -> ShotState:
        shot_index = for_loop(_HISTORY_LENGTH - 1, try_resume_shot, state.shot_count + 1)
        return ShotState(
            concatenate(thumbnail[None], state.thumbnails[:-1]),
            concatenate(shot_index[None], state.shot_indices[:-1]),
            state.shot_count + 1,
            to_tensor(0.0),
        )

    limits = state.previous_change * config.MIN_CHANGE_RATIO, config.MIN_MEDIAN_CHANGE / 2
    is_sudden = change > op("Max", *limits)
    is_cut = branch(is_sudden, lambda: _is_different_shot(previous, thumbnail), lambda: False)
    return branch(is_cut, change_shot, continue_shot)


def _make_thumbnail(frame: Frame) -> Tensor:
    """Return the flat means of 2x2 green samples, which `cv2.INTER_NEAREST` would select."""
    strides = frame.source_from_image.astype(np.int32) @ frame.strides
    axis_strides, start = strides[:2], strides[2]
    fractions = np.arange(2 * _WIDTH) / (2 * np.array(config.THUMBNAIL_SIZE)[:, None])
    offsets = (frame.size[:, None] * fractions + _TIE_OFFSET).astype(np.int32) * axis_strides
    green_offset = op("Size", frame.color_indices).astype(np.int32) / 2
    indices = offsets[1, : 2 * _HEIGHT, None] + (offsets[0] + (start + green_offset))
    samples = op("GatherElements", frame.flat_source, indices.reshape(-1)).astype(np.float32)
    plane = samples.reshape(1, 1, 2 * _HEIGHT, 2 * _WIDTH)
    means = op("AveragePool", plane, kernel_shape=(2, 2), strides=(2, 2))
    return op("Floor", means + 0.5).reshape(-1)


def _is_different_shot(first: Tensor, second: Tensor) -> Tensor:
    """Return whether most pixels differ, and neither a pan nor a change of light explains it."""
    inputs = op("Abs", first - second), [_PIXEL_COUNT // 2 + 1]
    largest_changes, _ = add_node("TopK", inputs, [np.float32, np.int64])
    median = largest_changes[(_PIXEL_COUNT - 1) // 2 :].reduce("Mean")

    def is_uncorrelated() -> Tensor:
        correlations = _find_best_correlation(first, second), _find_best_correlation(second, first)
        return op("Min", *correlations) < config.MIN_SHOT_CORRELATION

    return branch(median >= config.MIN_MEDIAN_CHANGE, is_uncorrelated, lambda: False)


def _find_best_correlation(image: Tensor, other: Tensor) -> Tensor:
    """Return the maximum of `cv2.TM_CCOEFF_NORMED`, with the middle of `other` as the template."""
    x, y = config.MAX_PAN
    indices = np.arange(_PIXEL_COUNT, dtype=np.int32).reshape(_HEIGHT, _WIDTH)
    starts = indices[: 2 * y + 1, : 2 * x + 1].reshape(-1, 1)
    window_indices = to_tensor(starts) + indices[: -2 * y, : -2 * x].ravel()
    windows = op("GatherElements", image, window_indices.reshape(-1)).reshape(len(starts), -1)
    windows = windows - windows.reduce("Mean", 1, keepdims=True)
    template = other[indices[y:-y, x:-x].ravel()]
    template = template - template.reduce("Mean")
    template_norm, min_norm = template.reduce("L2"), 0.1  # below that of one differing pixel
    norms = op("Max", windows.reduce("L2", 1), min_norm) * op("Max", template_norm, min_norm)
    return op("Where", template_norm < min_norm, 1.0, (windows @ template / norms).reduce("Max"))
