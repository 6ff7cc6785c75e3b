"""Data sets: readers for their formats, and the augmentation that turns them into batches."""
