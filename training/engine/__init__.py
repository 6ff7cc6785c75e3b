"""The training loop, with its optimizer, batch loading and resumable state."""
