"""The calls that did not go as proposed. The asker is shown them, whatever the answer claims."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from sayso.states import CallStatus

_HEADINGS = {
    CallStatus.DENIED: "refused",
    CallStatus.REJECTED: "refused",
    CallStatus.EXPIRED: "refused",
    CallStatus.FAILED: "failed",
    CallStatus.SENDING: "unsettled",
    CallStatus.UNKNOWN: "unsettled",
}


class _Attempt(Protocol):
    @property
    def tool(self) -> str: ...

    @property
    def status(self) -> CallStatus: ...


def setbacks(made: Iterable[_Attempt]) -> dict[str, list[str]]:
    """Tools' names, by the key of the message that lists them."""
    found: dict[str, Counter[str]] = {heading: Counter() for heading in _HEADINGS.values()}
    for call in made:
        if call.status in _HEADINGS:
            found[_HEADINGS[call.status]][call.tool] += 1
    return {
        heading: [
            f"{tool} \N{MULTIPLICATION SIGN}{count}" if count > 1 else tool for tool, count in tools.items()
        ]
        for heading, tools in found.items()
        if tools
    }
