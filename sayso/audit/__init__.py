"""The audit trail: sealing finished runs and operators' actions, verifying the seals, and retention."""
