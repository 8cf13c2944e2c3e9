"""Traces where a call's arguments came from, assuming that the model obeys every injected instruction.

Nothing here does I/O. docs/reasons/security.md gives the rules, and what they do not stop.
"""
