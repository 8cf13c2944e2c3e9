"""Measures how often people are asked to approve, and reacts when it is too often."""
