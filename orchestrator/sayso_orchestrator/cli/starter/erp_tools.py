"""Tools are plain, typed functions. Replace the sample data with calls to your own system."""

import sayso

ORDERS = {
    "741": {"status": "closed", "note": "The belt was replaced."},
    "742": {"status": "open", "note": "Part P-17 has not arrived."},
}


def read_order(order_id: str) -> dict[str, str]:
    """Read a work order's status and its latest note."""
    if order_id not in ORDERS:
        raise sayso.ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]
