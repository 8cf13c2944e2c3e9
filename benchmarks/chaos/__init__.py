"""Runs questions through real processes while they, and all that they depend on, keep failing."""
