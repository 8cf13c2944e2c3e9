"""Sayso against DBOS and LangGraph on one workload: `python -m benchmarks.throughput`."""
