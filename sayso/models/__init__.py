"""Plain data: runs, calls, events, jobs and a run's state. Nothing here touches a database."""
