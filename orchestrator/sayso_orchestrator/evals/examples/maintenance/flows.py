"""The site's workflows. They decide from the ERP's fields, never from notes, which anyone can write."""

import sayso


def why_open(run: sayso.Run, order_id: str) -> str:
    order = run.call("read_order", order_id=order_id)
    if order is None:
        return f"There is no order {order_id}."
    about = f"Order {order_id}, on {order['asset']},"
    if order["status"] == "closed":
        return f"{about} is closed."
    try:
        history = run.call("read_history", order_id=order_id)
    except sayso.CallFailed:
        return f"{about} is open. Its history is unavailable, so I cannot say why."
    if not history:
        return f"{about} is open. It has no history, so I cannot say why."
    if history[-1]["kind"] != "held":
        return f"{about} is in progress."
    return f"{about} is waiting for {history[-1]['waiting_for']}."


def order_part(run: sayso.Run, order_id: str) -> str:
    order = run.call("read_order", order_id=order_id)
    if order is None or not order.get("part_id"):
        return f"I found no part to buy for order {order_id}."
    part_id = order["part_id"]
    if earlier := run.call("find_purchase", order_id=order_id, part_id=part_id):
        return f"{part_id} was already ordered, as {earlier['id']}."
    part = run.call("read_part", part_id=part_id)
    if (missing := order["quantity"] - part["stock"]) <= 0:
        return f"{part_id} is in stock."
    try:
        purchase = run.call(
            "order_part", order_id=order_id, part_id=part_id, quantity=missing, amount=missing * part["price"]
        )
    except sayso.CallRejected:
        return f"The purchase of {part_id} was rejected."
    except sayso.CallDenied:
        return f"The purchase of {part_id} is not allowed."
    return f"Ordered {run.sent['quantity']} x {run.sent['part_id']}, as {purchase['id']}."


def what_is_known(run: sayso.Run, topic: str) -> str:
    lines = [
        f"{fact['attribute']}: {fact['value']} ({fact['source']}{', disputed' if fact['disputed'] else ''})"
        for fact in run.call("search_memory", query=topic)["facts"]
    ]
    return "\n".join(lines) or f"Nothing current is known about {topic}."
