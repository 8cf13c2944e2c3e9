"""Replays AgentDojo through the real loop and gate. docs/reasons/security.md has the figures."""
