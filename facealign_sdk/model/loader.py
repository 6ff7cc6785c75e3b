"""Loads an exported model directory: a manifest, and an ONNX file per network and precision."""

import os
import zlib
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.geometry import FloatArray
from facealign_sdk.markup import IBUG68, Markup
from facealign_sdk.model.manifest import (
    MANIFEST_FILE_NAME,
    DetectorConfig,
    Manifest,
    PoseConfig,
    PredictorConfig,
    ScoreConfig,
    parse_config,
)
from facealign_sdk.model.migration import migrate_score
from facealign_sdk.model.session import Session, SessionFactory
from facealign_sdk.model.terms import Terms, make_unrecorded_terms

BUNDLED_DIRECTORY = Path(__file__).parent.with_name("models")
DETECTOR = "detector"
_NON_COMMERCIAL_MODELS = ("accurate", "default", DETECTOR, "fast", "paper", "projected-3d")


@dataclass(frozen=True)
class Network[Config]:
    config: Config
    session: Session
    path: Path
    """The ONNX file that `session` runs."""


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that inference needs, with inherited and shared networks resolved."""

    path: Path
    markup: Markup
    detector: Network[DetectorConfig]
    verifier: Network[PredictorConfig]
    """The network that scores the detector's candidates: `fnm`, or the `judge` model's."""
    fnm: Network[PredictorConfig]
    lam: Network[PredictorConfig]
    score: ScoreConfig
    pose: PoseConfig | None
    remap: FloatArray | None
    use_flip_averaging: bool
    terms: Terms = ()
    """The material that it derives from; see `terms.is_commercial`."""


def get_onnx_file_name(network_name: str, precision: str) -> str:
    return f"{network_name}.onnx" if precision == "fp32" else f"{network_name}.{precision}.onnx"


def list_bundled_models() -> list[str]:
    names = {path.parent.name for path in BUNDLED_DIRECTORY.glob(f"*/{MANIFEST_FILE_NAME}")}
    return sorted(names - {DETECTOR})


def _find_bundled_directory(name: str) -> Path:
    path = BUNDLED_DIRECTORY / name
    if name in _NON_COMMERCIAL_MODELS and not (path / MANIFEST_FILE_NAME).exists():
        raise FaceAlignError(
            f"model {name!r} has non-commercial weights, which this installation leaves out:"
            " give mesh or an exported model directory"
        )
    return path


def read_bundled_terms(name: str) -> Terms:
    """Return the record of a bundled model. One that is absent or has none is not cleared."""
    path = BUNDLED_DIRECTORY / name / MANIFEST_FILE_NAME
    terms = Manifest.from_json(path.read_bytes()).terms if path.exists() else ()
    return terms or make_unrecorded_terms(f"the bundled model {name}")


def find_model(model: str | os.PathLike[str]) -> Path:
    """Return the directory of a bundled model's name, or of a path."""
    if isinstance(model, str) and model in list_bundled_models():
        return BUNDLED_DIRECTORY / model
    if isinstance(model, str | os.PathLike) and os.fspath(model) and Path(model).is_dir():
        return Path(model).absolute()
    if isinstance(model, str):
        _find_bundled_directory(model)
    raise FaceAlignError(
        f"unknown model {model!r}: give {', '.join(list_bundled_models())}"
        " or an exported model directory"
    )


def load_model(model: str | os.PathLike[str], factory: SessionFactory | None = None) -> Model:
    """Load a bundled model by name, or an exported model directory.

    Raises:
        FaceAlignError: The model is unknown, damaged or of a later format.
    """
    path = find_model(model)
    try:
        return _assemble_model(path, factory or SessionFactory())
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base class
        raise FaceAlignError(f"cannot load the model directory {path}: {error}") from error


class _ModelDirectory:
    def __init__(self, path: Path, factory: SessionFactory) -> None:
        self.path = path
        self._factory = factory
        self.manifest = Manifest.from_json((path / MANIFEST_FILE_NAME).read_bytes())

    def load_network[Config: (DetectorConfig, PredictorConfig)](
        self, name: str, config: Config | None
    ) -> Network[Config]:
        if config is None:
            raise ValueError(f"its manifest lacks `{name}`")
        precision = config.auto if self._factory.precision == "auto" else self._factory.precision
        path = self.path / get_onnx_file_name(name, precision)
        if path.name not in self.manifest.crc32:
            raise ValueError(f"it has no {path.name} (int8 files come from `export --quantize`)")
        contents = path.read_bytes()
        if zlib.crc32(contents) != self.manifest.crc32[path.name]:  # damaged weights would load
            raise ValueError(f"{path.name} is damaged, or belongs to another export")
        session = self._factory.create_session(contents, has_static_shapes=name != DETECTOR)
        return Network(config, session, path)

    def load_predictor(self, name: str) -> Network[PredictorConfig]:
        network: Network[PredictorConfig] = self.load_network(name, getattr(self.manifest, name))
        config, session = network.config, network.session
        shapes = {value.name: value.shape for value in session.get_inputs() + session.get_outputs()}
        expected = [config.size, config.size, 3], [len(config.template) + 2 * config.has_irises, 2]
        if (shapes["image"], shapes["points"]) != expected:
            raise ValueError(f"the {name} network's shapes {shapes} do not match the manifest")
        return network


def _override_config[Config](
    network: Network[Config], overrides: dict[str, Any] | None
) -> Network[Config]:
    if not overrides:
        return network
    config = parse_config(type(network.config), vars(network.config) | overrides)
    return replace(network, config=config)


def _assemble_model(path: Path, factory: SessionFactory) -> Model:
    def open_bundled(name: str) -> _ModelDirectory:
        return _ModelDirectory(_find_bundled_directory(name), factory)

    own = _ModelDirectory(path, factory)
    chain = [own]
    while base_name := chain[-1].manifest.base:
        chain.append(open_bundled(base_name))

    def find_owner(name: str) -> _ModelDirectory:
        return next((entry for entry in chain if getattr(entry.manifest, name)), own)

    manifest = reduce(Manifest.inherit_from, (entry.manifest for entry in chain))
    fnm = find_owner("fnm").load_predictor("fnm")
    if not own.manifest.fnm:
        fnm = _override_config(fnm, manifest.fnm_overrides)
    verifier = fnm
    if manifest.judge and fnm.path.parent != BUNDLED_DIRECTORY / manifest.judge:
        verifier = open_bundled(manifest.judge).load_predictor("fnm")
    detector_directory = own if own.manifest.detector else open_bundled(DETECTOR)
    detector = detector_directory.load_network(DETECTOR, detector_directory.manifest.detector)
    if detector_directory is not own:
        detector = _override_config(detector, manifest.detector_overrides)
    markup, score = manifest.markup or IBUG68, manifest.score
    if score is None:
        raise ValueError("its manifest lacks `score`")
    if own.manifest.format == 1 and own.manifest.score:
        score = migrate_score(
            score,
            uses_bundled_detector=detector_directory is not own,
            uses_bundled_fnm=verifier.path.parent != path,
        )
    if manifest.pose and len(manifest.pose.mean_face) != len(markup):
        raise ValueError(f"`pose` does not have the markup's {len(markup)} points")
    return Model(
        path=path,
        markup=markup,
        detector=detector,
        verifier=verifier,
        fnm=fnm,
        lam=find_owner("lam").load_predictor("lam"),
        score=score,
        pose=manifest.pose,
        remap=manifest.remap,
        use_flip_averaging=bool(manifest.looks_again),
        terms=own.manifest.terms or make_unrecorded_terms(f"the model {path.name}"),
    )
