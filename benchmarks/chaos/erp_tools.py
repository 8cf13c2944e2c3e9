"""The site's own code, which workers load: the ERP's tools, and three workflows."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

import sayso


def read_order(context: sayso.ToolContext, order_id: str) -> Any:
    """One work order."""
    return _request(context, "read_order", order_id=order_id)


def read_history(context: sayso.ToolContext, order_id: str, page: int = 0) -> Any:
    """One page of a work order's notes."""
    return _request(context, "read_history", order_id=order_id, page=page)


def read_shift(context: sayso.ToolContext, order_id: str) -> Any:
    """The work order of a line's present shift."""
    return _request(context, "read_shift", order_id=order_id)


def find_purchase(context: sayso.ToolContext, order_id: str, part: str) -> Any:
    """The purchase of a part for a work order, if there is one."""
    return _request(context, "find_purchase", order_id=order_id, part=part)


def check_stock(context: sayso.ToolContext, order_id: str, part: str) -> Any:
    """How many of a part are in stock."""
    return _request(context, "check_stock", order_id=order_id, part=part)


def add_note(context: sayso.ToolContext, order_id: str) -> Any:
    """Note that the supplier was chased."""
    return _request(context, "add_note", order_id=order_id)


def order_part(context: sayso.ToolContext, order_id: str, part: str) -> Any:
    """Buy a part."""
    return _request(context, "order_part", order_id=order_id, part=part)


def why_open(run: sayso.Run, order_id: str) -> str:
    run.call("read_order", order_id=order_id)
    run.call("read_history", order_id=order_id)
    return f"Order {order_id} waits for a part."


def note(run: sayso.Run, order_id: str) -> str:
    run.call("read_order", order_id=order_id)
    try:
        run.call("add_note", order_id=order_id)
    except sayso.CallFailed:
        return f"Order {order_id} is unchanged."
    return f"Order {order_id} is updated."


def rounds(run: sayso.Run, order_id: str) -> str:
    return note(run, run.call("read_shift", order_id=order_id))


def _request(context: sayso.ToolContext, tool: str, **arguments: Any) -> Any:
    headers = {"Idempotency-Key": str(context.idempotency_key), "X-Process": str(os.getpid())}
    with closing(HTTPConnection("127.0.0.1", int(context.settings["port"]), timeout=60)) as connection:
        connection.request("POST", f"/{tool}", json.dumps(arguments), headers)
        with connection.getresponse() as response:
            if response.status == 503:
                raise sayso.ToolError("The ERP is closed for stocktaking.")
            return json.load(response)
