"""Approvals in Slack: cards, modals and their listeners."""
