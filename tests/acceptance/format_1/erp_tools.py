"""The site's tools. They ignore idempotency keys, and log every request to a file."""

import json
import time
from pathlib import Path

import sayso


def read_order(context: sayso.ToolContext, order_id: str) -> dict[str, str]:
    """One work order."""
    folder = _log(context, "read_order", order_id=order_id)
    while (folder / "hold-read_order").exists():
        (folder / "held-read_order").touch()
        time.sleep(0.02)
    status = "closed" if (folder / f"closed-{order_id}").exists() else "open"
    return {"id": order_id, "status": status, "asset": f"bomba-{order_id}"}


def order_part(context: sayso.ToolContext, order_id: str, part_id: str) -> dict[str, str]:
    """Buy a part."""
    _log(context, "order_part", order_id=order_id, part_id=part_id)
    return {"purchase": f"PO-{order_id}-{part_id}"}


def add_note(context: sayso.ToolContext, order_id: str, text: str) -> str:
    """Add a note to a work order."""
    folder = _log(context, "add_note", order_id=order_id, text=text)
    if (folder / "crash-add_note").exists():
        raise ConnectionResetError("the ERP hung up")
    return "noted"


def _log(context, tool, **arguments):
    folder = Path(context.settings["folder"])
    with (folder / "requests.jsonl").open("a") as log:
        log.write(json.dumps({"tool": tool, "arguments": arguments}) + "\n")
    return folder
