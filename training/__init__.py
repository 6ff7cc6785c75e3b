"""Trains the checkpoints in `models/`. Run `python -m training --help`."""
