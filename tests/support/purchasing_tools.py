"""A purchase order with several lines, and the reads that name its ids."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

import sayso

VENDORS = {4417: "Nordlager GmbH", 4418: "Sul <!here>\nTotal: EUR 1.00"}
PARTS = {"P-17": "Mechanical seal", "P-20": "Bearing 6204"}


class Line(BaseModel):
    partId: str  # noqa: N815
    quantity: int
    unitCost: int  # noqa: N815


def create_po(
    vendorId: int,  # noqa: N803
    items: list[Line],
    memo: Annotated[str, Field(title="Note to the vendor")] = "",
) -> str:
    """Create a purchase order."""
    return f"{len(items)} lines from {vendorId}"


def read_vendor(vendor: int) -> dict[str, Any]:
    """A vendor."""
    if vendor not in VENDORS:
        raise sayso.ToolError("The vendor register is down.")
    return {"name": VENDORS[vendor]}


def read_part(part: str) -> dict[str, Any] | None:
    """A part, or null."""
    return {"name": PARTS[part]} if part in PARTS else None
