"""A planner turns a run's history into its next proposal."""
