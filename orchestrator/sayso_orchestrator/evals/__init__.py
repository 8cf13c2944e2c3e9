"""Runs cases against designs on a scratch engine, and says which design has earned its place."""
