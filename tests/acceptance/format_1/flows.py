"""The site's workflows."""

import sayso


def status(run: sayso.Run, order_id: str) -> str:
    order = run.call("read_order", order_id=order_id)
    return f"Order {order_id} on {order['asset']} is {order['status']}."


def order_part(run: sayso.Run, order_id: str) -> str:
    order = run.call("read_order", order_id=order_id)
    purchase = run.call("order_part", order_id=order_id, part_id="P-17")
    return f"Ordered as {purchase['purchase']}, for {order['asset']}."
