"""Tools from Python functions."""
