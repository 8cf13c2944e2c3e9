"""The loop, its planners, and the front doors."""
