"""The loop's side of memory: how facts reach a run, and how a run's results become facts."""
