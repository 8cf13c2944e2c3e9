"""Decides what may happen to a proposed call. Nothing here does I/O."""
