"""Accuracy, latency and the CI gate. docs/benchmarks.md has the methods and the figures."""
