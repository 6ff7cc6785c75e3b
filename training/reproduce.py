"""`python -m training.reproduce --data ROOT --mediapipe PYTHON`: rebuild every model in `models/`.

It replaces the checkpoints and fitted tables there, and the package's exported models. Other
options, such as `--minutes`, go to `python -m training`.
"""

import argparse
from pathlib import Path

from training.arguments import exit_on_data_error
from training.engine.reproduction import list_steps, run_steps


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m training.reproduce", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, required=True, help="the root of the data sets")
    parser.add_argument(
        "--mediapipe", type=Path, required=True, metavar="PYTHON", help="a Python with MediaPipe"
    )
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for resumable state")
    parser.add_argument("--dry-run", action="store_true", help="print the commands and run none")
    arguments, trainer_flags = parser.parse_known_args()
    if any(flag.startswith(("--models", "--only")) for flag in trainer_flags):
        parser.error("--models and --only do not apply: every model in models/ is rebuilt")
    steps = list_steps(arguments.data, arguments.runs, arguments.mediapipe, trainer_flags)
    if arguments.dry_run:
        print(*(step.format_command() for step in steps), sep="\n")
        return
    with exit_on_data_error():
        run_steps(steps, arguments.runs / "reproduce")


if __name__ == "__main__":
    main()
