"""ONNX Runtime sessions. No other module of the SDK imports onnxruntime."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from facealign_sdk.errors import FaceAlignError
from facealign_sdk.validation import validate_choice

# ONNX Runtime's official builds store a device id and report usage over the network, from a thread
# that also hangs a forked process at exit. It reads this variable once, at import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()  # for a program that imported it before the SDK

PRECISIONS = ("fp32", "int8")
DEFAULT_PROVIDERS = ("CPUExecutionProvider",)

type Session = onnxruntime.InferenceSession
type Providers = Sequence[str | tuple[str, dict[str, Any]]]

_threaded_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _retain_threaded_sessions() -> None:
    """Prevent a forked process from freeing sessions that have thread pools.

    The child has none of its parent's threads. Its sessions still run, but a destructor would
    wait indefinitely to join those threads.
    """
    for session in _threaded_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retain_threaded_sessions)


@dataclass(frozen=True)
class SessionFactory:
    """The options with which sessions are created."""

    precision: str = "auto"
    thread_count: int = 1
    providers: Providers = DEFAULT_PROVIDERS

    def create_session(self, model: str | bytes, *, has_static_shapes: bool = False) -> Session:
        """Create a session from an ONNX file's path or contents."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.thread_count
        options.log_severity_level = 3
        # A memory plan is cached for each input shape, so it would grow with every image size.
        options.enable_mem_pattern = has_static_shapes
        session = onnxruntime.InferenceSession(model, options, self.providers)
        session.disable_fallback()  # to the CPU, after a provider fails during a run
        for provider in self.providers:  # ONNX Runtime only logs a provider that fails to load
            if (name := _get_provider_name(provider)) not in session.get_providers():
                raise FaceAlignError(
                    f"the provider {name} could not be loaded: check its libraries"
                )
        if self.thread_count > 1:
            _threaded_sessions.add(session)
        return session


def validate_providers(providers: Providers | None) -> Providers:
    """Reject a provider that is not installed, for which ONNX Runtime would only warn."""
    if providers is None:
        return DEFAULT_PROVIDERS
    if not isinstance(providers, list | tuple) or not providers:
        raise FaceAlignError(f"providers must be a list of names, not {providers!r}")
    for provider in providers:
        available = onnxruntime.get_available_providers()
        validate_choice("provider", _get_provider_name(provider), available)
    return providers


def _get_provider_name(provider: str | tuple[str, dict[str, Any]]) -> str:
    return provider[0] if isinstance(provider, tuple) else provider
