"""Outside agents: those that a team already runs, and which propose their calls to the same gate."""
