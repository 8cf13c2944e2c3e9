"""The audit trail: sealing finished runs and operators' actions, verifying, retention and archive files."""
