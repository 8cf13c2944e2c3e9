"""HTTP routes for facts, conflicts and quarantines."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from sayso.errors import BadInput, LimitExceeded
from sayso.jsondata import byte_size
from sayso.times import instant
from sayso.web.dependencies import Caller, CurrentRuntime, Listing, Operator, RequestedWindow
from sayso_memory import conflicts, erasure, quarantine, views
from sayso_memory.models import Claim, Kind, Origin, QuarantineKind, Reader, WriteOutcome, readers_of
from sayso_memory.service import write_as
from sayso_memory.views import FactView, Use, views_of

router = APIRouter(prefix="/v1", tags=["memory"])
"""Whoever mounts it sets `app.state.stop_run` to a `erasure.StopRun`."""


class NewSource(BaseModel, extra="forbid"):
    system: str = Field(description="One of the tenant's `memory.sources`, which decides the confidence.")
    record: str | None = None
    observed_at: datetime | None = Field(None, description="By default, now. With no offset, UTC.")


class NewFact(BaseModel, extra="forbid"):
    subject: str
    attribute: str
    value: StrictStr | StrictBool | StrictInt | StrictFloat = Field(description="It is kept as text.")
    source: NewSource
    valid_until: datetime | None = Field(None, description="By default, after `memory.valid_for`.")
    retain_until: datetime | None = Field(None, description="When it is erased.")
    acl: list[str] | None = Field(
        None,
        description="A reader needs one of these roles. By default, those of the version that it supersedes.",
    )
    also_acl: list[list[str]] = Field([], description="And one from each of these.")
    kind: Kind = Kind.SEMANTIC
    purpose: str | None = None
    untrusted: StrictBool = Field(False, description="Its words may be an outsider's.")


class Settlement(BaseModel, extra="forbid"):
    keep: str | None = Field(description="The fact that is right. Null rejects them all.")
    digest: str | None = Field(None, description="The conflict's, as you read it. 409 if it has changed.")


def _reader(runtime: CurrentRuntime, caller: Caller) -> Reader:
    return Reader.of(runtime.config, caller)


CurrentReader = Annotated[Reader, Depends(_reader)]
Subject = Annotated[str, Query(min_length=1)]


@dataclass
class _Erasing:
    """What both erasing routes take."""

    request: Request
    runtime: CurrentRuntime
    operator: Operator
    reader: CurrentReader
    dry_run: Annotated[bool, Query(description="Only say what would be removed.")] = False
    digest: str | None = Query(None, description="From a dry run. 409 if the erasure has changed since.")

    def erase(self, choose: erasure.Choice) -> erasure.Erasure:
        eraser = erasure.Eraser(self.runtime, self.operator.tenant_id, self.request.app.state.stop_run)
        if self.dry_run:
            return eraser.preview(choose, self.reader)
        return eraser.erase(choose, by=self.operator.person, digest=self.digest)


@router.post("/facts", status_code=201, responses={200: {"model": FactView, "description": "Known already"}})
def add_fact(
    runtime: CurrentRuntime, operator: Operator, reader: CurrentReader, new: NewFact, response: Response
) -> FactView:
    """For `ops`. A newer reading from the same source supersedes the older."""
    claim = Claim(
        **new.model_dump(include={"subject", "attribute", "kind", "purpose", "untrusted"}),
        value=new.value if isinstance(new.value, str) else json.dumps(new.value),
        system=new.source.system,
        record=new.source.record,
        observed_at=_at(new.source.observed_at),
        valid_until=_at(new.valid_until),
        retain_until=_at(new.retain_until),
        readers=readers_of(new.acl or (), *new.also_acl),
        public=new.acl == [],
        origin=Origin.PERSON,
        written_by=operator.person,
    )
    with runtime.ledger.write(operator.tenant_id) as tx:
        written = write_as(tx, runtime.config, reader, claim)
        (view,) = views_of(tx, reader, [written.fact])
    if written.outcome in (WriteOutcome.UNCHANGED, WriteOutcome.RENEWED):
        response.status_code = 200
    return view


@router.get("/facts")
def list_facts(
    runtime: CurrentRuntime,
    caller: Caller,
    reader: CurrentReader,
    window: RequestedWindow,
    subject: str | None = None,
    q: Annotated[str | None, Query(description="Words, or a whole question.")] = None,
) -> Listing[FactView]:
    """The live facts that the caller may read: newest first, or with `q` the most relevant first."""
    if q is not None and subject is not None:
        raise BadInput("Give `subject` or `q`, not both.")
    if byte_size(q or "") > (most := runtime.config.limits.question_bytes):
        raise LimitExceeded(f"The question is longer than {most} bytes (limits.question_bytes).")
    with runtime.ledger.read(caller.tenant_id) as tx:
        if q is None:
            return Listing(**vars(views.live_page(tx, reader, window, subject)))
        return Listing(**vars(views.search_page(tx, reader, window, q)))


@router.delete("/facts")
def erase_subject(subject: Subject, erasing: Annotated[_Erasing, Depends()]) -> erasure.Erasure:
    """For `ops`. Erases every fact about a subject, and the content of every run that saw one."""
    return erasing.erase(erasure.of_subject(subject))


@router.get("/facts/history")
def list_history(
    runtime: CurrentRuntime, caller: Caller, reader: CurrentReader, window: RequestedWindow, subject: Subject
) -> Listing[FactView]:
    """All that has been said of a subject and that the caller may read, newest first."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        return Listing(**vars(views.history(tx, reader, window, subject)))


@router.get("/facts/{fact_id}")
def get_fact(runtime: CurrentRuntime, caller: Caller, reader: CurrentReader, fact_id: str) -> FactView:
    with runtime.ledger.read(caller.tenant_id) as tx:
        return views_of(tx, reader, [views.readable_fact(tx, reader, fact_id)])[0]


@router.delete("/facts/{fact_id}")
def erase_fact(fact_id: str, erasing: Annotated[_Erasing, Depends()]) -> erasure.Erasure:
    """For `ops`. Erases it, its earlier versions, and the content of every run that saw one."""
    return erasing.erase(erasure.of_fact(fact_id))


@router.get("/facts/{fact_id}/runs")
def list_uses(
    runtime: CurrentRuntime, caller: Caller, reader: CurrentReader, window: RequestedWindow, fact_id: str
) -> Listing[Use]:
    """The caller's runs that saw or produced it. `ops` sees everyone's."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        page = views.uses_page(tx, reader, window, fact_id, person=None if caller.is_ops else caller.person)
    return Listing(items=page.items, next=page.next)


@router.post("/facts/{fact_id}/report")
def report_fact(runtime: CurrentRuntime, caller: Caller, fact_id: str) -> conflicts.ConflictView:
    """Say that it is wrong. That opens a review, and the fact stays in use until a steward decides."""
    with runtime.ledger.write(caller.tenant_id) as tx:
        return conflicts.report_wrong(tx, runtime.config, caller, fact_id)


@router.get("/conflicts")
def list_conflicts(
    runtime: CurrentRuntime,
    caller: Caller,
    reader: CurrentReader,
    window: RequestedWindow,
    status: conflicts.ConflictStatus = "open",
) -> Listing[conflicts.ConflictView]:
    """Those among the facts that the caller may read, newest first."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        return Listing(**vars(conflicts.read_page(tx, reader, window, status)))


@router.get("/conflicts/{conflict_id}")
def get_conflict(
    runtime: CurrentRuntime, caller: Caller, reader: CurrentReader, conflict_id: str
) -> conflicts.ConflictView:
    with runtime.ledger.read(caller.tenant_id) as tx:
        return conflicts.read(tx, reader, conflict_id)


@router.post("/conflicts/{conflict_id}/resolve")
def resolve_conflict(
    runtime: CurrentRuntime, caller: Caller, conflict_id: str, settlement: Settlement
) -> conflicts.ConflictView:
    """For stewards and `ops`. The facts that disagree with the one kept are rejected."""
    with runtime.ledger.write(caller.tenant_id) as tx:
        return conflicts.resolve(tx, runtime.config, caller, conflict_id, settlement.keep, settlement.digest)


@router.get("/quarantines")
def list_quarantines(runtime: CurrentRuntime, operator: Operator) -> Listing[quarantine.Quarantine]:
    return Listing(items=quarantine.in_force(runtime, operator.tenant_id), next=None)


@router.put("/quarantines/{kind}/{name}", status_code=204)
def impose_quarantine(runtime: CurrentRuntime, operator: Operator, kind: QuarantineKind, name: str) -> None:
    """Set aside all facts from a source or a run, including those that are still to come."""
    quarantine.impose(runtime, operator.tenant_id, kind, name, by=operator.person)


@router.delete("/quarantines/{kind}/{name}", status_code=204)
def release_quarantine(runtime: CurrentRuntime, operator: Operator, kind: QuarantineKind, name: str) -> None:
    quarantine.release(runtime, operator.tenant_id, kind, name, by=operator.person)


def _at(when: datetime | None) -> int | None:
    return None if when is None else instant(when if when.tzinfo else when.replace(tzinfo=UTC))
