"""Hatchling's hooks: with FACEALIGN_COMMERCIAL=1, the wheel has no non-commercial weights."""

import json
import os
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_VARIABLE = "FACEALIGN_COMMERCIAL"
_VERSION_SUFFIX = "+commercial"
_MODELS_DIRECTORY = "facealign_sdk/models"


def _is_commercial_build() -> bool:
    value = os.environ.get(_VARIABLE) or "0"
    if value not in {"0", "1"}:
        raise ValueError(f"{_VARIABLE} must be 0 or 1, not {value!r}")
    return value == "1"


class MetadataHook(MetadataHookInterface):
    """Sets the version and the license expression, which tell the two wheels apart."""

    def update(self, metadata: dict[str, Any]) -> None:
        if _is_commercial_build():
            metadata["version"] = self.config["version"] + _VERSION_SUFFIX
            metadata["license"] = "Apache-2.0"
        else:
            metadata["version"] = self.config["version"]
            metadata["license"] = "Apache-2.0 AND LicenseRef-NonCommercial-Weights"


class BuildHook(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the models to the wheel: all, or those whose manifest has `commercial` true."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_commercial = _is_commercial_build()
        is_wheel = (self.target_name, version) == ("wheel", "standard")
        # An unpacked source distribution keeps its own metadata.
        if is_commercial and not (is_wheel and self.metadata.version.endswith(_VERSION_SUFFIX)):
            raise ValueError(
                f"{_VARIABLE}=1 applies only to a wheel that is built in a clone:"
                " use `python -m build --wheel` or `pip install .`"
            )
        if not is_wheel:
            return
        for path in Path(self.root, _MODELS_DIRECTORY).glob("*/manifest.json"):
            if not is_commercial or json.loads(path.read_bytes()).get("commercial") is True:
                destination = f"{_MODELS_DIRECTORY}/{path.parent.name}"
                build_data["force_include"][str(path.parent)] = destination
