"""Turns SIGINT and SIGTERM into an exception, so that cleanup code runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_MAX_DEFERRAL_SECONDS = 0.5  # a write to a pipe that nobody reads would never end


class SignalExit(KeyboardInterrupt):
    """Raised in the main thread by SIGINT or SIGTERM."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


class _SignalState:
    is_deferring = False
    pending_signal: int | None = None


def _handle_signal(signal_number: int, _: FrameType | None) -> None:
    if _SignalState.is_deferring and _SignalState.pending_signal is None:
        _SignalState.pending_signal = signal_number
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, _handle_signal)
            signal.setitimer(signal.ITIMER_REAL, _MAX_DEFERRAL_SECONDS)
        return
    _raise_signal_exit(signal_number)


def _raise_signal_exit(signal_number: int) -> None:
    pending_signal = _SignalState.pending_signal
    _SignalState.pending_signal = None
    if pending_signal is not None and hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, 0)
    raise SignalExit(pending_signal or signal_number)


@contextmanager
def handle_signals() -> Iterator[None]:
    """Raise `SignalExit` on SIGINT or SIGTERM within the block."""
    previous_handlers = {
        number: signal.signal(number, _handle_signal)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


@contextmanager
def defer_signals() -> Iterator[None]:
    """Delay `SignalExit` until the block ends, by at most `_MAX_DEFERRAL_SECONDS`."""
    _SignalState.is_deferring = True
    try:
        yield
    finally:
        _SignalState.is_deferring = False
        if _SignalState.pending_signal is not None:
            _raise_signal_exit(_SignalState.pending_signal)
