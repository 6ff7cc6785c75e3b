"""Shot boundary detection, so that a face after a cut does not take an earlier face's id."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from facealign_sdk.geometry import ImageArray
from facealign_sdk.tracking import config


class _Thumbnail(NamedTuple):
    shot_index: int
    pixels: MatLike


def _make_thumbnail(image: ImageArray) -> MatLike:
    """Subsample the green channel, which is the same in RGB and BGR."""
    width, height = config.THUMBNAIL_SIZE
    samples = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(samples[..., 1], (width, height), interpolation=cv2.INTER_AREA)


def _is_different_shot(first: MatLike, second: MatLike) -> bool:
    """Return whether most pixels differ, and neither a pan nor a change of light explains it."""
    if np.median(cv2.absdiff(first, second)) < config.MIN_MEDIAN_CHANGE:
        return False
    x, y = config.MAX_PAN
    # Both directions are tried, since OpenCV gives a uniform template a correlation of 1.
    return any(
        cv2.matchTemplate(image, template[y:-y, x:-x], cv2.TM_CCOEFF_NORMED).max()
        < config.MIN_SHOT_CORRELATION
        for image, template in ((first, second), (second, first))
    )


class ShotBoundaryDetector:
    def __init__(self) -> None:
        self._previous: _Thumbnail | None = None
        self._ended_shots: deque[_Thumbnail] = deque(maxlen=3)
        self._cut_count = 0
        self._previous_change = 0.0

    def update_shot_index(self, image: ImageArray) -> int:
        """Return the next frame's shot. After a flash or a blackout, the earlier shot resumes."""
        pixels = _make_thumbnail(image)
        previous = self._previous or _Thumbnail(0, pixels)
        shot_index = previous.shot_index
        change = cv2.norm(previous.pixels, pixels, cv2.NORM_L1) / pixels.size
        is_sudden = change > max(
            config.MIN_CHANGE_RATIO * self._previous_change, config.MIN_MEDIAN_CHANGE / 2
        )
        if is_sudden and _is_different_shot(previous.pixels, pixels):
            self._cut_count += 1
            resumed = (
                ended.shot_index
                for ended in self._ended_shots
                if not _is_different_shot(ended.pixels, pixels)
            )
            shot_index, change = next(resumed, self._cut_count), 0
            self._ended_shots.appendleft(previous)
        self._previous, self._previous_change = _Thumbnail(shot_index, pixels), change
        return shot_index
