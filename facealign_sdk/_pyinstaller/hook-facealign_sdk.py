"""Adds the bundled models to a frozen application."""  # noqa: N999

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]

datas = [(str(_PACKAGE_DIRECTORY / "models"), "facealign_sdk/models")]
