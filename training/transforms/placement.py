"""Where crops lie in the face frame: the batched counterpart of `geometry.Template`.

Points are complex numbers x + iy, with shape (B, N).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from training.config import AugmentationConfig, JitterConfig
from training.transforms.rng import Rng, to_cumulative

_ROLLED_FRACTION = 0.6  # of the misplaced crops; the others show a part of the face


class Placement(NamedTuple):
    """`face_from_crop`: u -> factor * u + shear * conj(u) + center, for offsets u from the crop's
    center in pixels. Each field is (B,) complex; `shears` is 0 for a similarity.
    """

    factors: Tensor
    shears: Tensor
    centers: Tensor

    def apply(self, offsets: Tensor) -> Tensor:
        factors, shears, centers = (values[:, None] for values in self)
        return factors * offsets + shears * offsets.conj() + centers

    def invert(self) -> "Placement":
        determinants = self.factors.abs().square() - self.shears.abs().square()
        factors = self.factors.conj() / determinants
        shears = -self.shears / determinants
        return Placement(factors, shears, -factors * self.centers - shears * self.centers.conj())

    def to_matrices(self) -> Tensor:
        """Return (B, 2, 3) real matrices."""
        columns = self.factors + self.shears, 1j * (self.factors - self.shears), self.centers
        return torch.stack([torch.view_as_real(column) for column in columns], 2)


def make_similarity(factors: Tensor, centers: Tensor) -> Placement:
    return Placement(factors, torch.zeros_like(factors), centers)


def select_placement(condition: Tensor, if_true: Placement, if_false: Placement) -> Placement:
    pairs = zip(if_true, if_false, strict=True)
    return Placement(*(torch.where(condition, first, second) for first, second in pairs))


def compute_boxes(points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B,) complex centers and the (B,) sizes of the points' bounding boxes."""
    coordinates = torch.view_as_real(points)
    minimum = coordinates.amin(1)
    maximum = coordinates.amax(1)
    width, height = (maximum - minimum).unbind(1)
    return torch.view_as_complex((minimum + maximum) / 2), (width * height).sqrt()


def fit_to_landmarks(points: Tensor, template: Tensor) -> Placement:
    """Return the similarity whose inverse best fits `points` to the (1, N) `template`."""
    centroids = points.mean(1)
    centered = points - centroids[:, None]
    factors = (centered.conj() * centered).sum(1) / (centered.conj() * template).sum(1)
    return make_similarity(factors, centroids - factors * template.mean(1))


def fit_to_boxes(points: Tensor, template: Tensor, rotations: Tensor) -> Placement:
    """Give `template` the center and size of the points' box, at (B,) unit complex `rotations`."""
    centers, sizes = compute_boxes(points)
    template_center, template_size = compute_boxes(template)
    factors = rotations * (sizes / template_size)
    return make_similarity(factors, centers - factors * template_center)


def fit_affine(points: Tensor, targets: Tensor) -> Placement:
    """Return the least-squares affine map from `points` to `targets`."""
    centroids = points.mean(1)
    centered = points - centroids[:, None]
    variances = (centered.conj() * centered).sum(1)
    anisotropies = (centered * centered).sum(1)
    direct = (centered.conj() * targets).sum(1)
    mirrored = (centered * targets).sum(1)
    determinants = variances * variances - anisotropies * anisotropies.conj()
    factors = (variances * direct - anisotropies.conj() * mirrored) / determinants
    shears = (variances * mirrored - anisotropies * direct) / determinants
    return Placement(
        factors, shears, targets.mean(1) - factors * centroids - shears * centroids.conj()
    )


class PlacementSampler:
    """Samples crop placements from the rows of a recipe's `jitter`."""

    def __init__(self, rng: Rng, rows: Sequence[JitterConfig], template: Tensor) -> None:
        """`template` is the (N,) complex mean shape, as offsets from the crop's center."""
        self._rng = rng
        self._template = template[None].to(rng.device)
        values = [
            (math.radians(row.degrees), row.scale, row.shift, row.zoom, row.on_box, row.on_fnm)
            for row in rows
        ]
        self._rows = torch.tensor(values, dtype=torch.float32, device=rng.device)
        self._distribution = to_cumulative(torch.tensor([row.share for row in rows])).to(rng.device)

    def sample(
        self, points: Tensor, is_face: Tensor, fnm_points: Tensor | None = None
    ) -> Placement:
        """Place a crop on each face. Rows with `on_fnm` start from `fnm_points`."""
        count = len(points)
        rows = self._rows[self._rng.sample_indices(count, self._distribution)]
        roll_stds, scale_stds, shift_stds, zooms, on_box, on_fnm = rows.unbind(1)
        aligned = fit_to_landmarks(points, self._template)
        # Upside-down points mark an upright face as a negative. A box has no roll, so the crop
        # must keep theirs, or it would show the upright face.
        is_inverted = (is_face == 0) & (aligned.factors.real < 0)
        rolls = aligned.factors.angle() * is_inverted
        on_boxes = fit_to_boxes(points, self._template, torch.polar(torch.ones_like(rolls), rolls))
        start = select_placement(on_box > 0, on_boxes, aligned)
        if fnm_points is not None:
            predicted = fit_to_landmarks(fnm_points, self._template)
            start = select_placement(on_fnm > 0, predicted, start)
        shift_x, shift_y, log_scales, angles = self._rng.sample_normal(4, count)
        shifts = torch.complex(shift_x, shift_y) * (shift_stds * compute_boxes(points)[1])
        changes = torch.polar(zooms * (scale_stds * log_scales).exp(), roll_stds * angles)
        return make_similarity(start.factors * changes, start.centers + shifts)

    def add_shear(self, placement: Placement, points: Tensor, shear_std: float) -> Placement:
        """Place by an affine fit that has the errors of `placement`, and an error in shear."""
        aligned = fit_to_landmarks(points, self._template).apply(self._template)
        targets = placement.invert().apply(aligned)
        shears = torch.view_as_complex(self._rng.sample_normal(len(points), 1, 2, std=shear_std))
        targets = targets + shears * (targets - targets.mean(1, keepdim=True)).conj()
        return fit_affine(points, targets).invert()


def misplace_crops(
    rng: Rng, config: AugmentationConfig, placement: Placement, is_misplaced: Tensor
) -> Placement:
    """Where the (B,) flags are 1, roll the crop far from upright or zoom in on a part."""
    count = len(is_misplaced)
    is_rolled = is_misplaced * rng.sample_flags(count, _ROLLED_FRACTION)
    is_part = is_misplaced - is_rolled
    min_roll = math.radians(config.misplaced_degrees)
    rolls = is_rolled * rng.sample_uniform(count, low=min_roll, high=2 * math.pi - min_roll)
    zooms = (config.misplaced_zoom * rng.sample_uniform(count, low=0.55)) ** is_part
    shifts = is_part * torch.view_as_complex(rng.sample_uniform(count, 2, low=-0.6, high=0.6))
    return placement._replace(
        factors=placement.factors * torch.polar(zooms, rolls), centers=placement.centers + shifts
    )
