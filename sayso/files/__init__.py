"""Reads the files that people send. Start at `reading.py`."""
