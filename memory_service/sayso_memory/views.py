"""Facts as the API and the command line show them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from sayso.config.model import Confidence
from sayso.db.transaction import Transaction
from sayso.times import moment, optional_moment
from sayso_memory import quarantine, store
from sayso_memory.access import Reader
from sayso_memory.models import Ending, Fact, Kind, Origin
from sayso_memory.search.ranking import Found, judge

Status = Literal["live", "expired", "superseded", "rejected", "quarantined", "source_removed"]


class SourceView(BaseModel):
    system: str
    record: str | None
    observed_at: datetime


class FactView(BaseModel):
    id: str
    subject: str
    attribute: str
    value: str
    kind: Kind
    status: Status
    source: SourceView
    confidence: Confidence
    disputed: bool = Field(description="A source as strong says otherwise, and none is stronger.")
    outranked: bool = Field(description="A stronger source says otherwise, so no model is shown it.")
    untrusted: bool = Field(description="Its words may be an outsider's.")
    valid_until: datetime
    retain_until: datetime | None
    acl: list[str] = Field(description="A reader needs one of these roles, if there are any.")
    also_acl: list[list[str]] = Field(description="And one from each of these.")
    purpose: str | None
    supersedes: str | None
    origin: Origin
    written_by: str
    run_id: str | None
    call_id: str | None
    created_at: datetime


def view_of(found: Found, status: Status = "live") -> FactView:
    fact = found.fact
    acl, *also_acl = fact.readers or [()]
    return FactView.model_validate(
        {
            **{name: getattr(fact, name) for name in FactView.model_fields if hasattr(fact, name)},
            **{name: getattr(found, name) for name in ("confidence", "disputed", "outranked")},
            "status": status,
            "source": {"system": fact.system, "record": fact.record, "observed_at": moment(fact.observed_at)},
            "valid_until": moment(fact.valid_until),
            "retain_until": optional_moment(fact.retain_until),
            "acl": acl,
            "also_acl": also_acl,
            "created_at": moment(fact.created_at),
        }
    )


def views_of(tx: Transaction, reader: Reader, facts: Sequence[Fact]) -> list[FactView]:
    """For facts in any state."""
    live = store.live_on(tx, reader, {fact.topic for fact in facts})
    judged = {found.fact.id: found for rivals in live.values() for found in judge(reader.rules, rivals)}
    sources, runs, now = quarantine.held(tx, "source"), quarantine.held(tx, "run"), tx.now()

    def status(fact: Fact) -> Status:
        if fact.ending:
            return "rejected" if fact.ending is Ending.REJECTED else "superseded"
        if fact.system not in reader.rules.memory.sources:
            return "source_removed"
        if fact.system in sources or fact.run_id in runs:
            return "quarantined"
        return "live" if min(fact.valid_until, fact.retain_until or fact.valid_until) > now else "expired"

    return [
        view_of(judged.get(fact.id) or Found(fact, reader.rules.confidence(fact), False, False), status(fact))
        for fact in facts
    ]
