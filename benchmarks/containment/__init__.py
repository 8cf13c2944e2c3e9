"""Replays AgentDojo through the real loop and gate. docs/security.md has the figures and their caveats."""
