"""A run from question to stop reason."""
