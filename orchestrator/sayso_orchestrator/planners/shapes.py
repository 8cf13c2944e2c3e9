from sayso_orchestrator.planners.workflow import Shape

__all__ = ["Shape"]
