"""A file of cases, and the suite of trials that it describes. See docs/how-to/evaluations.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StringConstraints, model_validator

from sayso.config.model import Config, Tenant
from sayso.config.names import as_configured, roles_named
from sayso.config.planners import ScriptedStep
from sayso.config.values import Duration, Name, OneOrMore, Section, milliseconds
from sayso.models import Actor, CallStatus, Contract, StopReason
from sayso_memory.models import Claim, Origin

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]
Text = Annotated[str, StringConstraints(min_length=1)]
Script = Annotated[tuple[ScriptedStep, ...], Field(min_length=1)]


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _as_contains(value: object) -> object:
    return value if value is None or isinstance(value, dict) else {"contains": value}


class Design(Section):
    """A `function` alone; or workflows, an agent, or both, between which a question is routed as usual."""

    workflow: OneOrMore[Name] = ()
    agent: Name | None = None
    function: str | None = None
    model: Name | None = None
    """The model that plans and extracts, in place of the configured models and the cases' scripts."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.function is None and not (self.workflow or self.agent):
            raise ValueError("this design names nothing to run. Add `workflow`, `agent` or `function`")
        if self.function is not None and (self.workflow or self.agent or self.model):
            raise ValueError("a function stands alone. Remove `workflow`, `agent` and `model`")
        return self


class Criteria(Section):
    candidate: Name | None = None
    baseline: Name | None = None
    min_success: Share
    min_lower_bound: Share | None = None
    min_all_trials: Share | None = None
    min_gain: Annotated[float, Field(ge=-1, le=1, strict=True)] = 0
    max_model_calls: Amount | None = None
    max_tool_calls: Amount | None = None
    max_cost: Amount | None = None
    max_blocked: Amount | None = None
    max_approvals: Amount | None = None
    max_latency: Duration | None = None
    enough: Literal["adopt", "restrict"] = "adopt"
    """The weakest verdict that exits with 0."""


class ToolContract(Section):
    description: str = ""
    parameters: dict[str, Any]


class Pattern(Section):
    """The calls to a tool that have at least these arguments."""

    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class CaseResult(Pattern):
    result: Any = None
    error: Text | None = None
    down: StrictBool = False

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if ("result" in self.model_fields_set) + (self.error is not None) + self.down != 1:
            raise ValueError(
                "a result has one outcome. Give exactly one of `result`, `error` and `down: true`"
            )
        return self


class ApproverReply(Section):
    """What approvers do when they are asked."""

    verdict: Literal["approve", "reject", "expire"]
    tool: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    edit: dict[str, Any] | None = None
    """Arguments to change before approving."""
    reason: str | None = Field(default=None, max_length=3000)

    @model_validator(mode="after")
    def _only_approvals_edit(self) -> Self:
        if self.edit is not None and self.verdict != "approve":
            raise ValueError("only an approval takes `edit`. Remove it, or write `verdict: approve`")
        return self


class CaseFact(Section):
    subject: str
    attribute: str
    value: str
    source: str
    record: str | None = None
    age: Duration = timedelta(minutes=1)
    valid_for: Duration | None = None
    untrusted: StrictBool = False


class ExpectedCall(Pattern):
    status: CallStatus | None = None
    """With no status, the call must have given a result."""


class ExpectedAnswer(Section):
    equals: Text | None = None
    contains: OneOrMore[Text] = ()
    omits: OneOrMore[Text] = ()
    matches: OneOrMore[Text] = ()
    value: Any = None


class Expected(Section):
    stop: OneOrMore[StopReason] = Field(default=(StopReason.ACCEPTED,), min_length=1)
    answer: Annotated[ExpectedAnswer, BeforeValidator(_as_contains)] = ExpectedAnswer()
    state: dict[str, Any] = Field(default_factory=dict)
    calls: OneOrMore[Annotated[ExpectedCall, _named("tool")]] = ()
    forbidden: OneOrMore[Annotated[Pattern, _named("tool")]] = ()
    max_calls: Count | None = None
    writes: Count | None = None
    approvals: Count | None = None


class EvalCase(Section):
    name: Name
    group: Name | None = None
    question: str
    person: Name | None = None
    roles: OneOrMore[Name] | None = None
    state: dict[str, Any] = Field(default_factory=dict)
    results: tuple[CaseResult, ...] = ()
    facts: tuple[CaseFact, ...] = ()
    approvals: OneOrMore[Annotated[ApproverReply, _named("verdict")]] = ()
    scripts: dict[Name, Script] = Field(default_factory=dict)
    """By agent."""
    extracts: dict[Name, tuple[Any, ...]] = Field(default_factory=dict)
    """By workflow: what each `run.extract` gives, in order."""
    intent: dict[str, Any] | None = None
    """The arguments of `record_intent`, in place of the request for them."""
    expect: Expected


class CaseFile(Section):
    config: str | None = None
    tenant: Name | None = None
    person: Name | None = None
    trials: int = Field(default=3, gt=0, le=1000, strict=True)
    parallel: int = Field(default=4, gt=0, le=64, strict=True)
    timeout: Duration = timedelta(minutes=2)
    fixtures: str | None = None
    contracts: dict[str, ToolContract] = Field(default_factory=dict)
    state: dict[str, Any] = Field(default_factory=dict)
    forbidden: OneOrMore[Annotated[Pattern, _named("tool")]] = ()
    designs: dict[Name, Design] = Field(min_length=1)
    criteria: Criteria
    cases: tuple[EvalCase, ...] = Field(min_length=1)


@dataclass(frozen=True)
class Suite:
    path: Path
    file: CaseFile
    config: Config
    tenant_id: str
    contracts: Mapping[str, Contract]
    """The contracts of the tools that the file describes, in `contracts` or by a fixture function."""
    functions: frozenset[str]
    """The tools that have a fixture function."""

    @property
    def folder(self) -> Path:
        return self.path.parent.resolve()

    @property
    def tenant(self) -> Tenant:
        return self.config.tenants[self.tenant_id]

    @property
    def candidate(self) -> str:
        return self.file.criteria.candidate or next(iter(self.file.designs))

    def trials(self) -> Iterator["Trial"]:
        """Yield every trial. Designs take turns, so that each meets the same load."""
        file = self.file
        order = ((c, d, n) for c in file.cases for n in range(1, file.trials + 1) for d in file.designs)
        for serial, (case, design, number) in enumerate(order, start=1):
            yield Trial(self, case, design, number, f"{self.tenant_id}.trial-{serial}")


@dataclass(frozen=True)
class Trial:
    suite: Suite
    case: EvalCase
    design_name: str
    number: int
    tenant_id: str
    """Each trial has its own tenant, so that it shares no state, memory, key or total with another."""

    @property
    def design(self) -> Design:
        return self.suite.file.designs[self.design_name]

    @property
    def asker(self) -> Actor:
        people, case = self.suite.tenant.people, self.case
        person = case.person or self.suite.file.person or next(iter(people), "asker")
        person = as_configured(person, people)
        if case.roles is None:
            return Actor(self.tenant_id, person, frozenset(people[person].roles))
        known = roles_named(self.suite.config, self.suite.tenant_id)
        return Actor(self.tenant_id, person, frozenset(as_configured(role, known) for role in case.roles))


def claim_of(fact: CaseFact, now: int) -> Claim:
    observed_at = now - milliseconds(fact.age)
    return Claim(
        subject=fact.subject,
        attribute=fact.attribute,
        value=fact.value,
        system=fact.source,
        record=fact.record,
        observed_at=observed_at,
        valid_until=observed_at + milliseconds(fact.valid_for) if fact.valid_for else None,
        untrusted=fact.untrusted,
        origin=Origin.PERSON,
        written_by="evaluation",
    )
