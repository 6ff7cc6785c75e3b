"""`python -m training.confidence MODEL --data ROOT`: print the `[confidence]` table."""

from training.fitting.command import run_fitting_command
from training.fitting.confidence import fit_confidence

if __name__ == "__main__":
    run_fitting_command("confidence", fit_confidence, table="confidence")
