"""The `facealign` command."""

import argparse
import signal
import sys
from collections.abc import Sequence

import cv2

from facealign_sdk.cli import anonymize, crop, detect, track
from facealign_sdk.cli.signals import SignalExit, handle_signals
from facealign_sdk.errors import FaceAlignError

_COMMANDS = {
    "detect": detect,
    "track": track,
    "crop": crop,
    "anonymize": anonymize,
}
_SIGNAL_STATUS_OFFSET = 128
_SIGPIPE = 13  # Windows does not define it


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return 0; 1 if any input failed; 2 if the command could not run."""
    parser = argparse.ArgumentParser("facealign", description="Find the landmarks of faces.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    cv2.setNumThreads(0)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        with handle_signals():
            return int(options.run(options))
    except KeyboardInterrupt as error:
        signal_number = error.signal_number if isinstance(error, SignalExit) else signal.SIGINT
        return _SIGNAL_STATUS_OFFSET + signal_number
    except BrokenPipeError:
        return _SIGNAL_STATUS_OFFSET + _SIGPIPE
    except (FaceAlignError, OSError, MemoryError) as error:
        print(f"facealign: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
