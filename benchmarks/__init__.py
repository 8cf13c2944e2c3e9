"""Measurements of speed and memory. See docs/reference/benchmarks.md."""
