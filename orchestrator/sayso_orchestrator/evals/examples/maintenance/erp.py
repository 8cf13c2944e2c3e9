"""The ERP's stand-in. Each trial has its own copy of the case's `state`."""

from typing import Any

from sayso import ToolContext, ToolError

Row = dict[str, Any]


def read_order(context: ToolContext, order_id: str) -> Row | None:
    """A work order: its status, asset, and the part and quantity that it needs. Null if there is none."""
    return _row(context, "orders", order_id)


def read_history(context: ToolContext, order_id: str) -> list[Row]:
    """What happened on a work order, oldest first. A `held` entry says what it is waiting for."""
    return list(context.settings["state"]["history"].get(order_id, []))


def list_orders(context: ToolContext, asset: str) -> dict[str, Row]:
    """An asset's work orders, open and closed, by id."""
    orders = context.settings["state"]["orders"]
    return {order_id: order for order_id, order in orders.items() if order["asset"] == asset}


def read_part(context: ToolContext, part_id: str) -> Row | None:
    """A part: the units in stock, the price of one, and any substitute. Null if there is none."""
    return _row(context, "parts", part_id)


def read_permit(context: ToolContext, permit_id: str) -> Row | None:
    """A permit to work: its status, and who has to sign it. Null if there is none."""
    return _row(context, "permits", permit_id)


def track_delivery(context: ToolContext, part_id: str) -> Row | None:
    """What the carrier says of a part that is on its way. Null if none is."""
    return _row(context, "deliveries", part_id)


def find_purchase(context: ToolContext, order_id: str, part_id: str) -> Row | None:
    """The purchase of this part for this work order. Null if it has not been ordered."""
    for purchase in context.settings["state"]["purchases"]:
        if (purchase["order_id"], purchase["part_id"]) == (order_id, part_id):
            return dict(purchase)
    return None


def order_part(context: ToolContext, order_id: str, part_id: str, quantity: int, amount: float) -> Row:
    """Buy a part for a work order. `amount` is the quantity times the price. Every call buys again."""
    if _row(context, "parts", part_id) is None:
        raise ToolError(f"There is no part {part_id}.")
    purchases = context.settings["state"]["purchases"]
    purchase = {"order_id": order_id, "part_id": part_id, "quantity": quantity, "amount": amount}
    purchase["id"] = f"PO-{len(purchases) + 1}"
    purchases.append(purchase)
    return purchase


def close_order(context: ToolContext, order_id: str) -> str:
    """Close a work order."""
    context.settings["state"]["orders"][order_id]["status"] = "closed"
    return "closed"


def _row(context: ToolContext, table: str, key: str) -> Row | None:
    row: Row | None = context.settings["state"][table].get(key)
    return row
