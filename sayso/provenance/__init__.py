"""Where a call's arguments came from. It assumes that the model obeys every injected instruction.

Nothing here does I/O. docs/security.md gives the rules, and what they do not stop.
"""
