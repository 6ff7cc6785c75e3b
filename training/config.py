"""Typed recipes. Field names are the keys of recipes and of checkpoint metadata.

docs/training.md describes each key. A length "in face sizes" is relative to sqrt(width * height)
of the landmarks' box.
"""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from facealign_sdk.markup import parse_markup

MODELS = Path(__file__).parent.parent / "models"


def _check_range(config: object, names: str, minimum: float, maximum: float = math.inf) -> None:
    """Raise `ValueError` unless each of the space-separated fields `names` is within the limits."""
    for name in names.split():
        value = getattr(config, name)
        if not isinstance(value, int | float) or not minimum <= value <= maximum:
            raise ValueError(f"`{name}` must be a number in [{minimum}, {maximum}], got {value!r}")


@dataclass(frozen=True)
class LossConfig:
    """Weights of the loss terms. The mean point distance has weight 1."""

    contour: float = 0
    """Liu et al.'s lambda: the fraction of the distance that is the contour fitting loss."""
    warm_up: float = 0
    """The fraction of the run before the contour loss starts."""
    curves: list[list[int]] = field(default_factory=list)
    """The polylines of the contour loss; by default, the jaw."""
    only: list[int] = field(default_factory=list)
    """The indices of the trained points; by default, all."""
    consistency: float = 0
    """Above 0, a batch consists of pairs of crops of one face."""
    heat: float = 0
    heat_decay: bool = False
    """Whether the weight of the final heatmaps' loss falls linearly to 0 over the run."""
    gaps: float = 0
    irises: float = 0
    """Above 0, the two iris centers follow iBUG's 68 points, if any source labels them.

    In a markup that includes the iris centers, it adds to their weight."""
    depth: float = 0
    score: float = 0
    confidence: float = 0
    visible: float = 0

    def __post_init__(self) -> None:
        _check_range(self, "contour warm_up", 0, 1)
        _check_range(self, "consistency heat gaps irises depth score confidence visible", 0)


@dataclass(frozen=True)
class JitterConfig:
    """One distribution of crop placements: standard deviations of a similarity transform."""

    degrees: float
    scale: float
    """Of the scale's natural logarithm."""
    shift: float
    """In face sizes."""
    share: float = 1
    """The sampling weight among the rows of `jitter`."""
    on_box: bool = False
    """Start from the landmarks' upright box, as after a detector, instead of Procrustes."""
    on_fnm: bool = False
    """Start from the prediction of the network `TrainingConfig.placed_by`."""
    zoom: float = 1
    """The median scale; above 1 the crop shows more context."""

    def __post_init__(self) -> None:
        _check_range(self, "degrees scale shift share zoom", 0)


@dataclass(frozen=True)
class AugmentationConfig:
    """Probabilities per crop, each followed by the magnitudes of its effect."""

    strength: float = 1
    """Multiplies the color magnitudes, and every probability but `flip` and `misplaced`."""
    flip: float = 0.5
    stretch: float = 0.4
    stretch_std: float = 0.07
    bending_std: float = 0.018
    """Of each sine wave's amplitude, in face sizes."""
    low_resolution: float = 0.12
    low_resolution_sizes: list[list[float]] = field(default_factory=lambda: [[40, 64], [20, 40]])
    """The range of face sizes in pixels, for each downscaled copy of an image."""
    truncation: float = 0.12
    """That the image's edge lies near or across the face."""
    textured_border: float = 0.6
    """That a texture, instead of black, fills what is outside the image."""
    occluder_sizes: list[float] = field(default_factory=lambda: [0.12, 0.66])
    masks: float = 0
    blur: float = 0.12
    blur_std: float = 0.008
    """In face sizes; for a detector, `TileConfig.blur_std` applies."""
    grayscale: float = 0.12
    saturation_range: float = 0.4
    tint_std: float = 0.06
    gain_range: float = 0.3
    gamma_std: float = 0.2
    dark: float = 0.08
    min_dark_gain: float = 0.12
    overexposure: float = 0.03
    gradient: float = 0.25
    gradient_std: float = 0.5
    """Of the change of log gain per face size."""
    low_key: float = 0
    min_shadow_gain: float = 0.033
    haze: float = 0.13
    max_haze: float = 0.35
    noise: float = 0.2
    max_noise_std: float = 8
    """In intensity levels of 255."""
    coarse_noise: float = 0
    """That the noise is spatially correlated, as after demosaicing or compression."""
    misplaced: float = 0
    """That a face becomes a negative, by a wrong roll or by a crop of only a part of it."""
    misplaced_degrees: float = 115
    misplaced_zoom: float = 0.36
    wink_count: int = 1
    """Synthesized for each face of the sources in `TrainingConfig.winks`."""

    def __post_init__(self) -> None:
        _check_range(self, "flip stretch low_resolution truncation textured_border masks", 0, 1)
        _check_range(self, "blur grayscale dark overexposure gradient low_key haze noise", 0, 1)
        _check_range(self, "coarse_noise misplaced min_dark_gain min_shadow_gain max_haze", 0, 1)
        _check_range(self, "strength wink_count", 0)


@dataclass(frozen=True)
class TileConfig:
    """The placement and augmentation of a detector's tiles."""

    min_face_size: float = 8.2
    max_face_size: float = 72
    """In tile pixels. The levels of the runtime's image pyramid are 4 times apart."""
    degrees: float = 6
    rolled: float = 0.3
    """The probability of a roll that is uniform within `max_roll`, instead of `degrees`."""
    max_roll: float = 55
    inverted: float = 0
    """The probability of a further 180 degrees of roll, which makes the faces background."""
    center_crop: bool = False
    """Add the loss of a second pass on the tile's central half, as in a small pyramid level."""
    aliasing: float = 0
    """The probability of sampling from a copy of the image with at least twice the resolution."""
    antialiasing: float = 0.75
    blur_std: float = 0.5
    """In tile pixels."""
    pasting: float = 0
    """The probability that a pair of tiles shows a small head in front of a larger face."""
    sensor_noise: float = 0.12
    """The probability that a tile without faces is replaced by a dark frame of noise."""
    large_box_weight: float = 0
    """On the box loss of faces up to 1.5 times `max_face_size`, which have no presence loss."""

    def __post_init__(self) -> None:
        _check_range(self, "rolled inverted aliasing antialiasing pasting sensor_noise", 0, 1)
        _check_range(self, "max_face_size", self.min_face_size)


@dataclass(frozen=True)
class TrainingConfig:
    """One training stage of one network."""

    network: dict[str, Any]
    sources: dict[str, float]
    steps: int
    batch: int = 64
    echoes: int = 1
    rate: float = 0.02
    decay: float = 0.05
    frozen_norm: bool = False
    seed: int = 0
    start_from: str | None = None
    placed_by: str | None = None
    balanced: list[str] = field(default_factory=list)
    expression_balanced: list[str] = field(default_factory=list)
    winks: list[str] = field(default_factory=list)
    composited: list[str] = field(default_factory=list)
    textures: str | None = None
    markup: str | dict[str, Any] | None = None
    commercial: bool = False
    face_size: float = 0
    stored_face_size: float = 150
    max_halvings: int = 0
    jitter: list[JitterConfig] = field(default_factory=list)
    occlusion: float = 0
    bending: float = 0
    shear: float = 0
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    tiles: TileConfig = field(default_factory=TileConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    fine_tune: list["TrainingConfig"] = field(default_factory=list)
    """The later stages, each of which starts from the weights of the one before."""
    inherits_network: bool = field(default=False, compare=False)
    """Whether `network` was read from the `start_from` checkpoint; not a recipe key."""

    def __post_init__(self) -> None:
        _check_range(self, "steps batch echoes stored_face_size", 1)
        _check_range(self, "rate decay shear max_halvings", 0)
        _check_range(self, "occlusion bending", 0, 1)
        point_count = len(parse_markup(self.markup))
        if max(self.network.get("anchors", [0])) >= point_count:
            raise ValueError(f"`network.anchors` must be indices of the {point_count} points")
        if not isinstance(self.commercial, bool):
            raise TypeError(f"`commercial` must be true or false, got {self.commercial!r}")
        if self.composited and not self.textures:
            raise ValueError("`composited` needs `textures`, which are the backgrounds")
        if min(self.sources.values(), default=0) < 0 or not sum(self.sources.values()):
            raise ValueError(f"`sources` needs positive sampling weights, got {self.sources}")
        if self.network.get("scored") and not self.loss.score:
            # The tracker would trust an untrained score head.
            raise ValueError("a `scored` network needs `loss.score`: remove `scored`, or add it")
        if not self.is_detector:
            _check_range(self, "face_size", 1)
            if not sum(row.share for row in self.jitter):
                raise ValueError(f"`jitter` needs a row with a `share` above 0, got {self.jitter}")
        if any(row.on_fnm for row in self.jitter) and not self.placed_by:
            raise ValueError("a `jitter` row with `on_fnm` needs `placed_by`")

    @property
    def is_detector(self) -> bool:
        return bool(self.network["kind"] == "detector")

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, for `parse_config`."""
        return asdict(self)


@dataclass(frozen=True)
class RunOptions:
    """What belongs to the machine and not to the recipe."""

    data_root: Path
    models_directory: Path = MODELS
    bf16: bool = False
    compile: bool = False
    renderer: Literal["auto", "torch", "opencv"] = "auto"
    worker_count: int = 0
    max_minutes: float = math.inf
    """If the steps would take longer, the schedule follows the clock and ends at this time."""


def parse_config(raw_config: dict[str, Any]) -> TrainingConfig:
    """Parse a table whose `extends` is resolved. An unknown key raises `TypeError`."""
    nested: dict[str, Any] = {
        "jitter": [JitterConfig(**row) for row in raw_config.get("jitter", ())],
        "augmentation": AugmentationConfig(**raw_config.get("augmentation", {})),
        "tiles": TileConfig(**raw_config.get("tiles", {})),
        "loss": LossConfig(**raw_config.get("loss", {})),
        "fine_tune": [parse_config(stage) for stage in raw_config.get("fine_tune", ())],
    }
    return TrainingConfig(**raw_config | nested)
