"""The SDK's one exception."""


class FaceAlignError(Exception):
    """Bad input, a bad option or a damaged model. The message names the cause."""
