"""Runs the detector on parts of a frame, so that no frame pays for a whole search."""

import numpy as np

from export.mobile.cascade import Cascade
from export.mobile.detector import NO_CANDIDATES
from export.mobile.geometry import compute_box_center, compute_box_size
from export.mobile.tracing import Tensor, concatenate, for_loop, op, sort_descending
from facealign_sdk.inference.config import LEVEL_RATIO
from facealign_sdk.tracking import config

_STEP_COUNT = config.SCAN_BAND_COUNT + 1


def advance_scan(progress: Tensor, elapsed_seconds: Tensor) -> tuple[Tensor, Tensor]:
    """Return the indices of the scan's steps that are due, and the new progress in steps."""
    stop = progress + op("Min", elapsed_seconds / config.SCAN_PERIOD_SECONDS, 1.0) * _STEP_COUNT
    steps = op("Range", progress.astype(np.int64), stop.astype(np.int64), 1) % _STEP_COUNT
    return steps, op("Mod", stop, float(_STEP_COUNT), fmod=True)


def detect_in_parts(cascade: Cascade, steps: Tensor, lost_boxes: Tensor) -> Tensor:
    """Return the candidates of the scan's `steps` and near (N, 2, 2) boxes, the best first."""
    searches = concatenate(_plan_scan(cascade)[steps], _plan_redetection(cascade, lost_boxes))

    def run_search(index: Tensor, candidates: Tensor) -> Tensor:
        search = searches[index]
        detected = cascade.detect_candidates(search[:4].reshape(2, 2), search[4], 0, search[5] > 0)
        return concatenate(candidates, detected)

    candidates = for_loop(searches.count_rows(), run_search, NO_CANDIDATES)
    return candidates[sort_descending(candidates[:, 3])]


def _plan_scan(cascade: Cascade) -> Tensor:
    """Return a row for each step: the region, `min_face_size`, and 1 for the finest level only."""
    band_count, detector = config.SCAN_BAND_COUNT, cascade.detector.config
    min_face_size = cascade.min_face_size
    width, height = cascade.frame.size[0], cascade.frame.size[1]
    row_multiple = min_face_size * detector.multiple / detector.face_size
    overlaps = min_face_size * (2 * config.SCAN_BAND_MARGIN * (band_count - 1))
    min_height = (height + overlaps) / band_count
    band_height = op(
        "Min", op("Floor", row_multiple * op("Ceil", min_height / row_multiple)), height
    )
    tops = op("Floor", (height - band_height) * [*range(band_count), 0] / (band_count - 1))
    is_band = np.arange(_STEP_COUNT) < band_count
    bottoms = op("Where", is_band, tops + band_height, height)
    sizes = min_face_size * np.where(is_band, 1, LEVEL_RATIO)
    columns = (
        np.zeros(_STEP_COUNT),
        tops,
        width * np.ones(_STEP_COUNT),
        bottoms,
        sizes,
        1.0 * is_band,
    )
    return concatenate(*columns).reshape(-1, _STEP_COUNT).transpose()


def _plan_redetection(cascade: Cascade, boxes: Tensor) -> Tensor:
    """Return rows like those of `_plan_scan`, one around each box."""
    sizes = compute_box_size(boxes)[:, None]
    offsets = sizes[:, None] * (config.REDETECTION_RADIUS * np.array([[-1], [1]]))
    corners = op("Floor", compute_box_center(boxes)[:, None] + offsets)
    regions = op("Min", op("Relu", corners), cascade.frame.size).reshape(-1, 4)
    return concatenate(regions, sizes * config.REDETECTION_SIZE_RATIO, sizes * 0 + 1, axis=1)
