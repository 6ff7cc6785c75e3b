import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facealign_sdk import Face
from facealign_sdk.inference.config import DUPLICATE_IOU_THRESHOLD
from facealign_sdk.inference.overlap import OverlapFilter

boxes = st.builds(
    lambda x, y, width, height: [x, y, x + width, y + height],
    *[st.integers(0, 60)] * 2,
    *[st.integers(5, 90)] * 2,
)


def compute_iou(first, second):
    masks = np.zeros((2, 150, 150), bool)
    for mask, (x1, y1, x2, y2) in zip(masks, (first, second), strict=True):
        mask[y1:y2, x1:x2] = True
    return masks.all(0).sum() / masks.any(0).sum()


@given(st.lists(boxes, max_size=6), st.lists(boxes, min_size=10, max_size=10))
def test_is_duplicate_agrees_with_rasterized_iou(accepted_boxes, queries):
    accepted = OverlapFilter(Face(np.zeros((68, 2)), np.float32(box)) for box in accepted_boxes)
    for query in queries:
        iou = max((compute_iou(query, box) for box in accepted_boxes), default=0)
        if abs(iou - DUPLICATE_IOU_THRESHOLD) > 1e-9:
            assert accepted.is_duplicate(query) == (iou > DUPLICATE_IOU_THRESHOLD)


def test_is_duplicate_finds_wide_box_that_starts_far_left():
    accepted = OverlapFilter([Face(np.zeros((68, 2)), np.float32((0, 0, 32, 10)))])
    assert accepted.is_duplicate((22, 0, 32, 10))
