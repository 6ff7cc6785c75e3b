"""Face tracking across video frames."""
