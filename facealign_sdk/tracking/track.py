"""The state of one tracked face."""

import math
from dataclasses import dataclass

from facealign_sdk.face import Face
from facealign_sdk.geometry import (
    FloatArray,
    Similarity,
    compute_bounding_box,
    compute_box_center,
    rescale_points,
)
from facealign_sdk.tracking.config import VELOCITY_TIME_CONSTANT_SECONDS


@dataclass
class Track:
    id: int
    shot_index: int
    face: Face
    """The last measurement, before smoothing."""
    smoothed_points: FloatArray | None = None
    """The landmarks, then the irises, as returned for the previous frame; None if it was lost."""
    smoothed_depth: FloatArray | None = None
    fnm_logit: float | None = None
    """FNM's last logit while the face moves slowly enough to skip FNM; otherwise None."""
    velocity: complex = 0
    """Pixels per second, as x + iy."""
    seconds_since_update: float = 0

    @property
    def is_active(self) -> bool:
        """Whether the face was measured in the previous frame."""
        return self.smoothed_points is not None

    def predict_landmarks(self) -> FloatArray:
        """Return the (N, 2) landmarks in the current frame, at constant velocity."""
        return Similarity(1, self.velocity * self.seconds_since_update).apply(self.face.landmarks)

    def compute_match_cost(self, face: Face) -> float:
        """Return the distance from the predicted center in face sizes, plus the log size ratio."""
        size = self.face.size
        return abs(self._compute_innovation(face)) / size + abs(math.log(face.size / size))

    def update(self, face: Face) -> None:
        """Take a measurement. A short interval has little weight, so the velocity stays bounded."""
        interval = self.seconds_since_update + VELOCITY_TIME_CONSTANT_SECONDS
        self.velocity += self._compute_innovation(face) / interval
        self.face = face
        self.seconds_since_update = 0

    def mark_lost(self) -> None:
        self.smoothed_points = self.fnm_logit = None

    def rescale(self, old_size: tuple[int, int], new_size: tuple[int, int]) -> None:
        """Move the track to the same relative position in a frame of another (width, height)."""
        landmarks = rescale_points(self.face.landmarks, old_size, new_size)
        self.face = Face(landmarks, compute_bounding_box(landmarks))
        self.velocity = 0
        self.smoothed_depth = None
        if self.smoothed_points is not None:
            self.smoothed_points = rescale_points(self.smoothed_points, old_size, new_size)

    def _compute_innovation(self, face: Face) -> complex:
        """Return the offset of `face` from the predicted center, in pixels."""
        offset = compute_box_center(face.box.tolist()) - compute_box_center(self.face.box.tolist())
        return offset - self.velocity * self.seconds_since_update
