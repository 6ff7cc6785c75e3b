"""`python -m training.remap MODEL --data ROOT --out FILE`: write `remap.json`."""

from training.fitting.command import run_fitting_command
from training.fitting.remap import fit_remap

if __name__ == "__main__":
    run_fitting_command("remap", fit_remap)
