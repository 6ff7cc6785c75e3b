import numpy as np
import pytest
from skimage import data

from facealign_sdk.tracking.shots import ShotBoundaryDetector

FIRST, SECOND = data.astronaut()[:300, :400], data.coffee()[:300, :400]


def get_shot_indices(*frames):
    detector = ShotBoundaryDetector()
    return [detector.update_shot_index(np.ascontiguousarray(frame)) for frame in frames]


@pytest.mark.parametrize(
    "transform",
    [np.asarray, lambda image: image // 4, lambda image: image[..., [1, 1, 1]]],
    ids=["color", "dark", "gray"],
)
def test_cut_starts_new_shot(transform):
    assert get_shot_indices(*map(transform, (FIRST, FIRST, SECOND, SECOND))) == [0, 0, 1, 1]


def test_sudden_pan_or_dimming_keeps_shot():
    panned = data.astronaut()[:300, 36:436]
    assert get_shot_indices(FIRST, FIRST, panned, panned, panned // 2) == [0] * 5


def test_shot_resumes_after_flash():
    first, flash, after = get_shot_indices(FIRST, np.full_like(FIRST, 255), FIRST)
    assert first == after != flash
