"""The database, which is the only truth about runs, calls, events and due work."""
