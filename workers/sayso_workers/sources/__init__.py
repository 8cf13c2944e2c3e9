"""The kinds of system that tools come from."""
