"""Runs that nobody types: those of schedules and of triggers."""
