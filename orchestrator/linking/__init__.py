"""Runs that other runs start: handoffs, investigations and fallbacks."""
