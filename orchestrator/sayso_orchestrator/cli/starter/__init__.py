"""The files that `sayso init` copies."""
