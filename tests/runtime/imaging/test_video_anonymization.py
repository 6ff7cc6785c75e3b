import cv2
import numpy as np
import pytest

from facealign_sdk.imaging.head_detection import Head, HeadDetector
from facealign_sdk.imaging.video_anonymization import anonymize_frames, bridge_gaps

HOLD_FRAME_COUNT = 10


def make_square(frame_index, half_side=50):
    """Return the outline of a head that moves by 8 px a frame."""
    corners = np.float32([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return corners * half_side + np.float32((8 * frame_index, 0))


def find_covered_frames(detected_indices, score=0.9):
    items = (
        (index, [Head(make_square(index), score)] * (index in detected_indices))
        for index in range(60)
    )
    results = list(bridge_gaps(items, HOLD_FRAME_COUNT))
    assert [index for index, _ in results] == list(range(60))
    return [
        index
        for index, outlines in results
        for hull in map(cv2.convexHull, outlines)
        if all(cv2.pointPolygonTest(hull, point, False) > 0 for point in make_square(index, 49))
    ]


def test_bridge_gaps_extrapolates_before_first_and_after_last_detection():
    # At frame 10 only one detection has been read, which gives no velocity.
    assert find_covered_frames(range(20, 30)) == list(range(11, 40))


@pytest.mark.parametrize("gap_length", [1, 7, 18])
def test_bridge_gaps_covers_moving_head_in_gap(gap_length):
    assert find_covered_frames({*range(20), *range(20 + gap_length, 60)}) == list(range(60))


def test_bridge_gaps_does_not_hold_isolated_weak_detection():
    assert find_covered_frames({30}, score=0.3) == [30]


def test_bridge_gaps_reads_only_hold_frame_count_ahead():
    items = iter([(index, []) for index in range(100)])
    next(bridge_gaps(items, HOLD_FRAME_COUNT))
    assert next(items)[0] == HOLD_FRAME_COUNT + 1


@pytest.mark.parametrize(("scale", "quarter_turns"), [(0.16, 0), (0.5, 1), (0.5, 2)])
def test_anonymize_frames_covers_small_or_rotated_face_in_every_frame(
    sample_image, scale, quarter_turns
):
    """The motion is erratic, so that extrapolation cannot stand in for the search."""
    patch = cv2.resize(sample_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    face_mask = np.zeros(patch.shape[:2], bool)
    face_mask[round(90 * scale) : round(175 * scale), round(185 * scale) : round(265 * scale)] = (
        True
    )
    patch = np.rot90(patch, quarter_turns)
    y, x = np.rot90(face_mask, quarter_turns).nonzero()
    offsets = [100, 140, 100, 60, 100, 140, 100]
    frames = []
    for offset in offsets:
        image = np.full((720, 1280, 3), 128, np.uint8)
        image[offset : offset + patch.shape[0], : patch.shape[1]] = patch
        frames.append((image, len(frames) / 25))
    results = anonymize_frames(frames, 25, HeadDetector(), "fill")
    for offset, ((image, _), _) in zip(offsets, results, strict=True):
        assert not image[y + offset, x].any()
