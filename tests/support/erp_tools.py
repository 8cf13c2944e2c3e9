"""An ERP for tests, as a Python source. It ignores idempotency keys, and logs every request to a file."""

import json
import time
from pathlib import Path
from typing import Any

import sayso


def read_order(context: sayso.ToolContext, order_id: str) -> dict[str, Any]:
    """One work order."""
    _handle(context, "read_order", order_id=order_id)
    if order_id == "404":
        raise sayso.ToolError("There is no order 404.")
    return {"id": order_id, "status": "open", "asset": f"pump-of-{context.tenant}"} | _stored(
        context, "order", {}
    )


def read_history(context: sayso.ToolContext, order_id: str) -> Any:
    """A work order's notes."""
    _handle(context, "read_history", order_id=order_id)
    return _stored(context, "history", ["Part P-17 has not arrived."])


def order_part(
    context: sayso.ToolContext, order_id: str, part_id: str, quantity: int = 1, amount: float = 100
) -> dict[str, Any]:
    """Buy a part."""
    _handle(context, "order_part", order_id=order_id, part_id=part_id, quantity=quantity, amount=amount)
    return {"purchase": f"PO-{order_id}-{part_id}", "quantity": quantity}


def add_note(
    context: sayso.ToolContext, order_id: str, text: str, extra: dict[str, Any] | None = None
) -> str:
    """Add a note to a work order."""
    _handle(context, "add_note", order_id=order_id, text=text)
    return "noted"


def close_order(context: sayso.ToolContext, order_id: str) -> str:
    """Close a work order."""
    _handle(context, "close_order", order_id=order_id)
    return "closed"


def find_purchase(context: sayso.ToolContext, order_id: str, part_id: str) -> dict[str, Any] | None:
    """The purchase of a part for an order, if there is one."""
    _handle(context, "find_purchase", order_id=order_id, part_id=part_id)
    for line in (Path(context.settings["folder"]) / "requests.jsonl").read_text().splitlines():
        request = json.loads(line)
        if request["tool"] == "order_part" and request["arguments"]["order_id"] == order_id:
            return {"purchase": f"PO-{order_id}-{part_id}", "found": True}
    return None


def _handle(context, tool, **arguments):
    folder = Path(context.settings["folder"])
    _wait_while(folder / f"stall-{tool}", folder / f"stalled-{tool}")
    if (folder / f"refuse-{tool}").exists():
        raise sayso.ToolError("The ERP is closed for stocktaking.")
    if (folder / f"drop-{tool}").exists():
        raise ConnectionResetError("the request never arrived")
    request = {"tool": tool, "arguments": arguments, "person": context.person, "key": context.idempotency_key}
    with (folder / "requests.jsonl").open("a") as log:
        log.write(json.dumps(request) + "\n")
    _wait_while(folder / f"hold-{tool}", folder / f"held-{tool}")
    if (folder / f"crash-{tool}").exists():
        raise ConnectionResetError("the ERP hung up")


def _wait_while(switch, sign):
    deadline = time.monotonic() + 120
    while switch.exists() and time.monotonic() < deadline:
        sign.touch()
        time.sleep(0.02)


def _stored(context, name, default):
    path = Path(context.settings["folder"]) / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else default
