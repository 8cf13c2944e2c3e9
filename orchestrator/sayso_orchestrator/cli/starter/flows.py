"""A workflow answers one kind of question with no model. Its pattern's groups are its arguments."""

import sayso


def order_status(run: sayso.Run, order_id: str) -> str:
    try:
        order = run.call("read_order", order_id=order_id)
    except sayso.CallFailed as failure:
        return str(failure)
    return f"Order {order_id} is {order['status']}. {order['note']}"
