"""CPU time for a run on the path that users take: `python -m benchmarks.end_to_end`."""
