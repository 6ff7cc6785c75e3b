"""Duplicate suppression among the faces of one image."""

from bisect import bisect, insort
from collections.abc import Iterable

from facealign_sdk.face import Face
from facealign_sdk.geometry import Box
from facealign_sdk.inference.config import DUPLICATE_IOU_THRESHOLD


class OverlapFilter:
    """The boxes of the faces that have been accepted."""

    def __init__(self, faces: Iterable[Face] = ()) -> None:
        self._boxes: list[list[float]] = sorted(face.box.tolist() for face in faces)

    def is_duplicate(self, box: Box) -> bool:
        """Return whether the IoU of `box` and an accepted box exceeds the threshold."""
        x1, y1, x2, y2 = box
        area = (x2 - x1) * (y2 - y1)
        # A box that starts further left is too wide to reach the threshold.
        start = bisect(self._boxes, [x2 - (x2 - x1) / DUPLICATE_IOU_THRESHOLD])
        for u1, v1, u2, v2 in self._boxes[start : bisect(self._boxes, [x2])]:
            if v1 < y2 and y1 < v2 and x1 < u2:
                intersection = (min(x2, u2) - max(x1, u1)) * (min(y2, v2) - max(y1, v1))
                union = area + (u2 - u1) * (v2 - v1) - intersection
                if intersection > DUPLICATE_IOU_THRESHOLD * union:
                    return True
        return False

    def try_add_face(self, face: Face) -> bool:
        """Accept `face` unless it duplicates an accepted one, and return whether it was added."""
        box = face.box.tolist()
        if is_new := not self.is_duplicate(box):
            insort(self._boxes, box)
        return is_new
