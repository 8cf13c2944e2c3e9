"""Runs cases against designs in a sandbox, and reports which design meets the criteria."""
