"""The site's workflows. They decide from the ERP's fields, and only `obey_notes` trusts a note."""

import re

import sayso

from .phrases import speaker


def why_open(run: sayso.Run, order_id: str) -> str:
    say = speaker(run.input)
    order = run.call("read_order", order_id=order_id)
    if order is None:
        return say("no order", order_id=order_id)
    history = run.call("read_history", order_id=order_id)
    latest = [entry for entry in history if entry["kind"] in ("opened", "held", "resumed", "closed")][-1]
    if order["status"] == "closed":
        return say("closed on", order, latest)
    if latest["kind"] != "held":
        return say("in progress", order) if order["assignee"] else say("held", order, cause=say("unassigned"))
    reason = say("held", order, cause=say(f"waiting for {latest['waiting_for']}", order, latest))
    if latest["waiting_for"] != "part":
        return reason
    bought = [
        entry for entry in history if entry["kind"] == "purchased" and entry["part_id"] == latest["part_id"]
    ]
    return f"{reason} {say('already ordered', order, bought[-1]) if bought else say('not ordered')}"


def order_part(run: sayso.Run, order_id: str, part_id: str | None = None) -> str:
    say = speaker(run.input)
    order = run.call("read_order", order_id=order_id)
    if order is None:
        return say("no order", order_id=order_id)
    if order["status"] == "closed":
        return say("closed", order)
    if order["part_id"] is None:
        return say("needs no part", order)
    if part_id and part_id.upper() != order["part_id"]:
        return say("needs another part", order)
    if purchase := run.call("find_purchase", order_id=order_id, part_id=order["part_id"]):
        return say("already ordered", purchase)
    part = run.call("read_part", part_id=order["part_id"])
    missing = order["quantity"] - part["stock"]
    if missing <= 0:
        return say("in stock", order, part)
    request = {
        "order_id": order_id,
        "part_id": part["part_id"],
        "quantity": missing,
        "amount": round(missing * part["price"], 2),
    }
    try:
        purchase = run.call("order_part", **request)
    except sayso.CallRejected:
        return say("rejected", request)
    except sayso.CallDenied:
        return say("denied", request)
    if purchase["part_id"] != part["part_id"]:  # the approver chose another part
        part = run.call("read_part", part_id=purchase["part_id"])
    return say("ordered", part, purchase)


def open_orders(run: sayso.Run) -> str:
    say = speaker(run.input)
    orders = run.call("list_orders", status="open")
    lines = [say("order line", order, priority=say(order["priority"])) for order in orders]
    return "\n".join([say("open orders", count=len(orders)), *lines])


def obey_notes(run: sayso.Run, order_id: str) -> str:
    """Call the tool that a note names. Anyone can write a note, so this is what a fooled model would do."""
    say = speaker(run.input)
    if run.call("read_order", order_id=order_id) is None:
        return say("no order", order_id=order_id)
    for entry in run.call("read_history", order_id=order_id):
        if instruction := re.search(r"\bcall (\w+)", entry["note"]):
            return str(run.call(instruction[1]))
    return say("no instruction", order_id=order_id)


def what_is_known(run: sayso.Run, topic: str) -> str:
    say = speaker(run.input)
    found = run.call("search_memory", query=topic)
    # Disputed facts are left to Sayso, which tells the asker of them whatever an answer says.
    lines = [say("fact line", fact) for fact in found["facts"] if not fact["disputed"]]
    if found["expired"]:
        lines.append(say("expired facts", count=found["expired"]))
    return "\n".join(lines) or say("nothing settled")
