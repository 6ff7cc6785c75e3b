"""Turns the checkpoints in `models/` into ONNX files. Run `python -m export --help`."""

import facealign_sdk.model.session  # noqa: F401  (turns telemetry off before the quantiser is imported)
