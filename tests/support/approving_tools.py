"""A tool with every kind of argument, and a hook, for tests of editing."""

from typing import Any, Literal

from pydantic import BaseModel

import sayso


def plan_visit(
    site: str,
    priority: Literal["low", "high"],
    hours: float,
    crew: int = 2,
    overnight: bool = False,
    parts: list[dict[str, Any]] | None = None,
    note: str | None = None,
    planned_by: str = "",
) -> dict[str, Any]:
    """Plan a visit."""
    return dict(locals())


class Line(BaseModel):
    part: str
    quantity: int
    unitCost: int  # noqa: N815


def buy_parts(vendor: int, items: list[Line], note: str | None = None) -> str:
    """Place a purchase order."""
    return "PO-1"


def watch_quantity(context: sayso.HookContext):
    quantity = context.arguments["quantity"]
    if quantity == 13:
        return sayso.Deny("Thirteen is never in stock.")
    return sayso.Flag(f"{quantity} is a lot, for {context.person}.") if quantity > 5 else None
