"""What a hook said about a question, a call or an answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sayso.authoring import HookPoint


@dataclass(frozen=True)
class HookResult:
    hook: str
    on: HookPoint
    decision: Literal["deny", "ask", "flag"]
    reason: str
    failed: bool = False
    """The hook gave no usable result, which denies."""


def first_with(remarks: Iterable[HookResult], decision: str) -> HookResult | None:
    return next((remark for remark in remarks if remark.decision == decision), None)
