"""`manifest.json` of an exported model directory. No other module knows its keys."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Self, get_type_hints

import numpy as np

from facealign_sdk.geometry import FloatArray
from facealign_sdk.markup import Markup, parse_markup
from facealign_sdk.model.terms import Terms, is_commercial, parse_terms

FORMAT_VERSION = 2
MANIFEST_FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class DetectorConfig:
    stride: int
    """Input pixels per output cell."""
    multiple: int
    """The input's height and width are padded to multiples of this."""
    face_size: float = 12
    """The image is scaled so that a face of `min_face_size` has this many pixels."""
    auto: str = "fp32"
    """The precision that `precision="auto"` selects."""


@dataclass(frozen=True)
class PredictorConfig:
    """The input crop of a landmark network: FNM or LAM."""

    size: int
    """The crop's side length in pixels."""
    max_halvings: int
    """See `warp_crop`."""
    template: list[list[float]]
    """(N, 2) mean shape, in crop pixels."""
    has_irises: bool = False
    """Whether the output `points` has two more rows than `template`: the iris centers."""
    max_downscale: float = 2.0
    """See `warp_crop`. Below this factor a crop is sampled once, which is four times as fast."""
    round_transform: bool = False
    """Round each crop's transform, so that the mobile graph samples exactly the same pixels."""
    passes: int = 1
    """FNM only: the number of passes from a box."""
    converged: float = 0.0
    """FNM only: the RMS displacement, in face sizes, below which its later passes are skipped."""
    settled: float = math.inf
    """FNM only: the RMS displacement, in face sizes, above which a given box gets an extra pass."""
    auto: str = "fp32"
    """The precision that `precision="auto"` selects."""


@dataclass(frozen=True)
class ScoreConfig:
    """A face's score is the sigmoid of `bias` plus a weighted sum of the networks' logits."""

    bias: float
    detector: float
    detector_gate: float
    """The detector logit below which a candidate is rejected."""
    fnm: float = 0.0
    fnm_gate: float = -math.inf
    """The partial sum below which a candidate is rejected after FNM's first pass."""
    refined_gate: float = -math.inf
    """The partial sum below which it is rejected after FNM's last pass."""
    lam: float = 0.0
    small_face: float = 0.0
    """What is added for a face of 24 px or less; nothing is added from 48 px."""
    assumed: float = 0.0
    """The detector logit that is used for a given box or a tracked face."""


@dataclass(frozen=True, eq=False)
class PoseConfig:
    weights: FloatArray
    """(4, N): see `estimate_pose`."""
    mean_face: FloatArray
    """(N, 3) landmarks in the head's frame."""


@dataclass(frozen=True, eq=False)
class Manifest:
    """One directory's manifest. A field that is None is inherited from `base`, if there is one."""

    format: int = FORMAT_VERSION
    base: str | None = None
    """The name of a bundled model."""
    judge: str | None = None
    """The name of a bundled model whose FNM verifies the detector's candidates."""
    looks_again: bool | None = None
    """Average LAM's result with a second pass on the flipped crop."""
    markup: Markup | None = None
    detector: DetectorConfig | None = None
    detector_overrides: dict[str, Any] | None = None
    """Fields of `DetectorConfig` that replace those of the bundled detector."""
    fnm: PredictorConfig | None = None
    fnm_overrides: dict[str, Any] | None = None
    """Fields of `PredictorConfig` that replace those of an inherited FNM."""
    lam: PredictorConfig | None = None
    score: ScoreConfig | None = None
    pose: PoseConfig | None = None
    remap: FloatArray | None = None
    """The weight matrix of a `Remap`."""
    terms: Terms = ()
    """Of all that the model derives from and runs with. Without any, it is not cleared."""
    crc32: dict[str, int] = field(default_factory=dict)
    """The checksum of each ONNX file, by file name."""

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Parse the keys of `manifest.json`.

        Raises:
            ValueError: A value is malformed. The message names its key.
        """
        parsed = {}
        for key, parse in _PARSERS.items():
            try:
                if key in values:
                    parsed[key] = parse(values[key])
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise ValueError(f"invalid `{key}`: {error}") from error
        return cls(**parsed)

    @classmethod
    def from_json(cls, contents: bytes) -> Self:
        values = json.loads(contents)
        if (version := values.get("format")) not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"its format is {version}; this release reads 1 to {FORMAT_VERSION}")
        return cls.from_dict(values)

    def to_json(self) -> bytes:
        values = _drop_unset(vars(self) | {"terms": self.terms or None})
        if self.terms:  # for tools that read this file as plain JSON
            values["commercial"] = is_commercial(self.terms)
        return (json.dumps(values, default=_serialize_value) + "\n").encode()

    def inherit_from(self, base: Self) -> Self:
        """Return this manifest, with each field that is None taken from `base`."""
        return type(self)(**_drop_unset(vars(base)) | _drop_unset(vars(self)))


def _drop_unset(values: dict[str, Any]) -> dict[str, Any]:
    """Remove None and infinite defaults, which JSON cannot hold."""
    return {
        key: value
        for key, value in values.items()
        if value is not None and not (isinstance(value, float) and math.isinf(value))
    }


def _serialize_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.astype(str).astype(float).tolist()  # the shortest decimal of each float32
    return value.serialize() if isinstance(value, Markup) else _drop_unset(asdict(value))


def parse_config[Config](config_type: type[Config], values: dict[str, Any]) -> Config:
    """Build one of this module's flat dataclasses, converting each value to its field's type."""
    types = get_type_hints(config_type)
    if unknown := values.keys() - types.keys():
        raise ValueError(f"unknown keys {sorted(unknown)}: choose from {', '.join(types)}")
    return config_type(**{key: types[key](value) for key, value in values.items()})


def _parse_pose(values: dict[str, Any]) -> PoseConfig:
    mean_face = np.array(values["mean_face"], np.float32).reshape(-1, 3)
    return PoseConfig(np.array(values["weights"], np.float32).reshape(4, len(mean_face)), mean_face)


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "format": int,
    "base": str,
    "judge": str,
    "looks_again": bool,
    "markup": parse_markup,
    "detector": partial(parse_config, DetectorConfig),
    "detector_overrides": dict,
    "fnm": partial(parse_config, PredictorConfig),
    "fnm_overrides": dict,
    "lam": partial(parse_config, PredictorConfig),
    "score": partial(parse_config, ScoreConfig),
    "pose": _parse_pose,
    "remap": lambda rows: np.array(rows, np.float32),
    "terms": parse_terms,
    "crc32": dict,
}
