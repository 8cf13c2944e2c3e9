"""How each feature's CPU time grows with its input."""
