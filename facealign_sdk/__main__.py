"""`python -m facealign_sdk` is the `facealign` command."""

import multiprocessing
import sys

from facealign_sdk.cli import main

if __name__ == "__main__":
    multiprocessing.freeze_support()  # in a frozen application, workers start here too
    sys.exit(main())
