"""The terms of all that an exported model runs with."""

from collections.abc import Iterable
from typing import Any

from facealign_sdk.model.loader import DETECTOR, read_bundled_terms
from facealign_sdk.model.manifest import Manifest
from facealign_sdk.model.terms import (
    SourceTerms,
    Terms,
    make_unrecorded_terms,
    merge_terms,
    parse_terms,
)
from training.checkpoint import Checkpoint

_CALIBRATION_TABLES = ("score", "confidence")
_DEFAULT_SCORE = SourceTerms("the default `[score]`, fitted on WIDER FACE", "CC BY-NC-ND 4.0")


def collect_model_terms(
    manifest: Manifest,
    checkpoints: Iterable[Checkpoint],
    settings: dict[str, Any],
    fitted_files: dict[str, Any],
) -> Terms:
    """Merge the records of the networks, the fitted values and the bundled models that it uses.

    Args:
        settings: The tables of `model.toml`. Its `[[terms]]` cover `[score]` and `[confidence]`.
        fitted_files: The contents of `pose.json` and `remap.json`, by stem.
    """
    records = [checkpoint.terms for checkpoint in checkpoints]
    for name, contents in fitted_files.items():
        rows = contents.get("terms", ()) if isinstance(contents, dict) else ()
        records.append(parse_terms(rows) or make_unrecorded_terms(f"the data behind {name}.json"))
    if "terms" in settings:
        records.append(parse_terms(settings["terms"]))
    else:
        tables = (name for name in _CALIBRATION_TABLES if settings.get(name))
        records += [make_unrecorded_terms(f"the data behind `[{name}]`") for name in tables]
    if manifest.score and not settings.get("score"):
        records.append((_DEFAULT_SCORE,))
    borrowed = manifest.base, manifest.judge, None if manifest.detector else DETECTOR
    return merge_terms(*records, *map(read_bundled_terms, filter(None, borrowed)))
