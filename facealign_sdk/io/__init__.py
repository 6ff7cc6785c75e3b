"""Image loading, video reading and writing, and the rule for output files."""
