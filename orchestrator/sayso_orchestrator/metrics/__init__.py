"""Figures read from the ledger, for the console and for Prometheus."""
