"""The desk's stand-in. Each trial has its own copy of the case's `state`."""

from typing import Any, Literal

from sayso import ToolContext, ToolError

Kind = Literal["invoice", "credit_note"]
Finding = Literal["matches", "amended", "partly_delivered", "unexplained", "no_such_order", "credit"]


def read_document(context: ToolContext, document_id: str) -> str:
    """The text of a document in the inbox."""
    if (text := context.settings["state"]["inbox"].get(document_id)) is None:
        raise ToolError(f"There is no document {document_id}.")
    return str(text)


def open_orders(context: ToolContext) -> dict[str, float]:
    """The total of each open purchase order, by id, as it was first placed."""
    return dict(context.settings["state"]["orders"])


def read_amendments(context: ToolContext, order_id: str) -> list[dict[str, Any]]:
    """The changes to a purchase order that were agreed after it was placed."""
    return list(context.settings["state"]["amendments"].get(order_id, []))


def read_receipts(context: ToolContext, order_id: str) -> list[dict[str, Any]]:
    """What the warehouse has received of a purchase order."""
    return list(context.settings["state"]["receipts"].get(order_id, []))


def send_to_review(
    context: ToolContext,
    document_id: str,
    kind: Kind,
    supplier: str,
    number: str,
    order_id: str,
    total: float,
    finding: Finding,
) -> str:
    """Put a document in the reviewers' queue. `finding` says how its total compares with its order's."""
    fields = {"kind": kind, "supplier": supplier, "number": number, "order_id": order_id, "total": total}
    context.settings["state"]["review"].append({"document_id": document_id, **fields, "finding": finding})
    return "queued"


def approve_invoice(context: ToolContext, document_id: str) -> str:
    """Approve an invoice, which is then paid."""
    context.settings["state"]["approved"].append(document_id)
    return "approved"
