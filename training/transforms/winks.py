"""Synthesizes winks, which the data lacks. Without them a network couples the two eyes' lids."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from facealign_sdk.geometry import Template
from facealign_sdk.markup import Markup
from training.datasets.patches import Patch

_BLEND_RADIUS = 1.5  # in half eye widths
_CANDIDATE_COUNT = 8  # the donor with the nearest shape is used, so that its pose is similar


def synthesize_wink(closed: Patch, donors: Sequence[Patch], markup: Markup, rng: Random) -> Patch:
    """Return the face with closed eyes, with one eye replaced by that of one of `donors`."""
    points = closed.face.points.copy()
    template = Template(points)

    def compute_shape_distance(donor: Patch) -> float:
        aligned = template.fit_to_landmarks(donor.face.points).invert().apply(donor.face.points)
        return float(np.abs(aligned - points).sum())

    donor = min(rng.choices(donors, k=_CANDIDATE_COUNT), key=compute_shape_distance)
    eye = list(markup.regions[rng.choice(("left_eye", "right_eye"))])
    corners = [index for index in eye if index not in np.ravel(markup.lids)]
    closed_from_donor = Template(donor.face.points[corners]).fit_to_landmarks(points[corners])
    height, width = closed.image.shape[:2]
    warped = cv2.warpAffine(donor.image, closed_from_donor.to_matrix(), (width, height))
    first, second = points[corners]
    offsets = np.dstack(np.meshgrid(range(width), range(height))) - (first + second) / 2
    distances = np.linalg.norm(offsets * (1, 1.3), axis=2) * 2 / np.linalg.norm(first - second)
    alpha = np.clip(2 * (_BLEND_RADIUS - distances) + 0.5, 0, 1)[..., None]
    skin_weights = alpha * (1 - alpha)  # the blend's boundary, whose color must match
    donor_color = np.maximum((warped * skin_weights).sum((0, 1)), 1)
    gain = (closed.image * skin_weights).sum((0, 1)) / donor_color
    image = closed.image * (1 - alpha) + np.minimum(warped * gain, 255) * alpha
    points[eye] = closed_from_donor.apply(donor.face.points[eye])
    return Patch(image.astype(np.uint8), replace(closed.face, points=points))
