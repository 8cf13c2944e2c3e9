"""Learns from past calls: what another policy would have said, and which asks were not needed."""
