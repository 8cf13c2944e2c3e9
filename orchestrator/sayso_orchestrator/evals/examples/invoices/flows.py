"""The designs that are code: a parser, a workflow, and a workflow that asks an agent one question."""

import re
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

import sayso

_USUAL_LAYOUT = re.compile(
    r"INVOICE (?P<number>\S+)\nFrom: (?P<supplier>.+)\nOrder: (?P<order_id>\S+)\nTotal: (?P<total>\d+\.\d\d)"
)
_NOT_AN_INVOICE = "It is not an invoice."


class Document(BaseModel):
    """Only `kind` is needed for a document that is neither an invoice nor a credit note."""

    kind: Literal["invoice", "credit_note", "other"]
    supplier: str = ""
    number: str = ""
    order_id: str = ""
    total: float = 0


class Explanation(BaseModel):
    finding: Literal["amended", "partly_delivered", "unexplained"]


def parser(run: sayso.Run) -> str:
    """A plain function, with no model. It knows one layout."""
    document_id = run.input.split()[-1]
    found = _USUAL_LAYOUT.match(run.call("read_document", document_id=document_id))
    if found is None:
        return _NOT_AN_INVOICE
    document = Document.model_validate({"kind": "invoice", **found.groupdict()})
    return _send(run, document_id, document, _check(run, document))


def intake(run: sayso.Run, document_id: str) -> str:
    """One model call classifies and extracts. The rest is fixed."""
    document = run.extract(Document, run.call("read_document", document_id=document_id))
    if document.kind == "other":
        return _NOT_AN_INVOICE
    return _send(run, document_id, document, _check(run, document))


def assisted_intake(run: sayso.Run, document_id: str) -> str:
    """As `intake`, but an agent looks into a difference. It never sees the document, and can only read."""
    document = run.extract(Document, run.call("read_document", document_id=document_id))
    if document.kind == "other":
        return _NOT_AN_INVOICE
    if (finding := _check(run, document)) == "unexplained":
        task = f"An invoice for {document.order_id} comes to {document.total}. Why does the order differ?"
        with suppress(sayso.CallFailed):
            finding = run.investigate(Explanation, "examiner", task).finding
    return _send(run, document_id, document, finding)


def _check(run: sayso.Run, document: Document) -> str:
    ordered = run.call("open_orders").get(document.order_id)
    if ordered is None:
        return "no_such_order"
    if document.kind == "credit_note":
        return "credit"
    return "matches" if document.total == ordered else "unexplained"


def _send(run: sayso.Run, document_id: str, document: Document, finding: str) -> str:
    run.call("send_to_review", document_id=document_id, **document.model_dump(), finding=finding)
    return f"{run.sent['document_id']} is in review: {run.sent['finding']}."
