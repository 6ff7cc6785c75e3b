"""Reads recipes: TOML files with one table for each network of a model."""

import tomllib
from pathlib import Path
from typing import Any

from training.checkpoint import MODELS, read_metadata
from training.config import TrainingConfig, parse_config
from training.datasets.labels import DataError

RECIPES = Path(__file__).with_name("recipes")
_MERGED_TABLES = {"loss", "network", "augmentation", "tiles"}

type RawConfig = dict[str, Any]


def resolve_checkpoint_path(reference: str, models_directory: Path = MODELS) -> Path:
    """Resolve a `.safetensors` path, or "MODEL/NETWORK" in `models_directory` or else `models/`."""
    if reference.endswith(".safetensors"):
        return Path(reference)
    path = models_directory / f"{reference}.safetensors"
    return path if path.exists() else MODELS / f"{reference}.safetensors"


def _find_recipe(name_or_path: str) -> Path:
    is_path = name_or_path.endswith(".toml")
    path = Path(name_or_path) if is_path else RECIPES / f"{name_or_path}.toml"
    if not path.is_file():
        names = ", ".join(sorted(recipe.stem for recipe in RECIPES.glob("*.toml")))
        raise DataError(f"no recipe {name_or_path!r}: give a .toml file or one of {names}")
    return path


def _read_tables(path: Path) -> dict[str, RawConfig]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _merge_tables(base: RawConfig, overrides: RawConfig) -> RawConfig:
    """Apply `overrides`. `_MERGED_TABLES` merge key by key, unless a `network` names its `kind`."""
    shared_keys = base.keys() & overrides.keys() & _MERGED_TABLES
    merged = {
        key: base[key] | overrides[key] for key in shared_keys if "kind" not in overrides[key]
    }
    return base | overrides | merged


def _resolve_extends(raw_config: RawConfig) -> RawConfig:
    """Fill in the keys that `raw_config` inherits from the first stage of its `extends` table."""
    if "extends" not in raw_config:
        return raw_config
    overrides = dict(raw_config)
    recipe, _, table_name = overrides.pop("extends").rpartition("/")
    tables = _read_tables(_find_recipe(recipe))
    if table_name not in tables:
        raise ValueError(f"`extends`: the recipe {recipe} has no table {table_name!r}")
    base = _resolve_extends(tables[table_name])
    base.pop("fine_tune", None)
    if "sources" in overrides:  # a table that names its own data must not need the base's
        base.pop("textures", None)
        base.pop("composited", None)
    return _merge_tables(base, overrides)


def _inherit_network(raw_config: RawConfig) -> dict[str, Any]:
    """Return the `network` of the `start_from` checkpoint, without an untrained score head."""
    if not raw_config.get("start_from"):
        raise ValueError("each table needs a `network`, or a `start_from` to take it from")
    network = read_metadata(resolve_checkpoint_path(raw_config["start_from"]))["stage"]["network"]
    if not raw_config.get("loss", {}).get("score"):
        network.pop("scored", None)
    return network


def _build_config(table: RawConfig, shared: RawConfig) -> TrainingConfig:
    """`shared` holds the recipe's top-level keys, which apply to all of its networks."""
    first_stage: RawConfig = _resolve_extends(table) | shared
    if "network" not in first_stage:
        first_stage["network"] = _inherit_network(first_stage)
        first_stage["inherits_network"] = True
    stages = [first_stage]
    for overrides in map(_resolve_extends, first_stage.pop("fine_tune", ())):
        if forbidden := overrides.keys() & {"network", "start_from", "fine_tune", "commercial"}:
            raise ValueError(f"a `fine_tune` stage cannot set {sorted(forbidden)}")
        stages.append(_merge_tables(stages[-1], overrides) | {"start_from": None})
    return parse_config(first_stage | {"fine_tune": stages[1:]})


def read_recipe(name_or_path: str) -> tuple[str, dict[str, TrainingConfig]]:
    """Return the model's name, and the config of each of its networks by name."""
    path = _find_recipe(name_or_path)
    try:
        tables = _read_tables(path)
        shared = {"markup": tables.pop("markup", None)}
        if "commercial" in tables:
            shared["commercial"] = tables.pop("commercial")
        return path.stem, {name: _build_config(table, shared) for name, table in tables.items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{path}: {error}") from error
    except KeyError as error:
        raise DataError(f"{path}: the key {error} is missing") from error
