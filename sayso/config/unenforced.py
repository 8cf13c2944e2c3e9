"""Keys that are planned, and refused until they work: ignoring one would promise a safeguard that is absent.

When a shape gains one of these keys, delete it here and in docs/configuration.md.
"""

from sayso.config.planners import Agent
from sayso.config.shapes import KeysByShape

UNENFORCED: KeysByShape = {
    Agent: ("fallback", "handoffs"),
}
