"""Runs one tool call. This is the only package that holds tool credentials."""
