"""The configuration as the rest of the code sees it, and the JSON Schema of its file.

A `Config` has its templates applied, and has passed every check.
"""

import json
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr
from pydantic.json_schema import GenerateJsonSchema

from sayso.config.automations import Schedule, TimeZone, Trigger
from sayso.config.oidc import Email, Oidc, TenantOidc
from sayso.config.planners import USUAL_PERIOD, Agent, Model, Provenance, Workflow
from sayso.config.rules import Hook, Rule
from sayso.config.tools import SourceConfig, Tool
from sayso.config.values import (
    NAME_PATTERN,
    VARIABLE,
    Deferred,
    Duration,
    Name,
    OneOrMore,
    Section,
    ToolName,
    format_duration,
    milliseconds,
)
from sayso.config.webhooks import Webhook
from sayso.jsondata import Json, JsonObject

LARGEST_SAMPLE = 500


class Drills(Section):
    one_in: int = Field(gt=0, le=1_000_000, strict=True)
    """About one request in this many is a drill. With 1 or 2, every real request brings one."""


class Fatigue(Section):
    window: Duration = timedelta(hours=4)
    """An approver is judged by their votes in this long."""
    min_sample: int = Field(default=10, ge=2, le=LARGEST_SAMPLE // 2, strict=True)
    """Nobody is flagged on fewer votes. Drift needs twice as many."""
    max_per_hour: int = Field(default=40, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """Votes in any sixty minutes."""
    max_streak: int = Field(default=8, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """Approvals in a row, each within `streak_gap` of the last."""
    streak_gap: Duration = timedelta(seconds=10)
    min_time_to_decide: Duration = timedelta(seconds=5)
    """A median under this is a sign of not reading."""
    max_drift: float = Field(default=0.4, gt=0, le=1)
    """How far the approval rate may rise from the earlier half of the votes to the later."""
    flood_asks: int = Field(default=30, gt=0, le=1_000_000, strict=True)
    """A requester with this many asks in `flood_window` waits before their next step."""
    flood_window: Duration = timedelta(minutes=10)
    digest_channel: str | None = Field(default=None, min_length=1)
    """The id of the Slack channel for the weekly digest."""
    drills: Drills | None = None
    """Extra requests that should plainly be rejected, and can never run."""


Confidence = Literal["authoritative", "reported", "inferred"]


class Stewards(Section):
    role: Name = "ops"
    """Its holders settle conflicts, as `ops` also may."""
    channel: str | None = None
    """The Slack channel that reviews are posted in."""


class Memory(Section):
    sources: dict[Name, Confidence] = Field(default_factory=dict)
    """The systems that facts may come from, and how far each is believed."""
    stewards: Stewards = Stewards()
    many_valued: tuple[str, ...] = ()
    """Attributes whose values stand side by side, and neither supersede nor contradict each other."""
    valid_for: Duration = timedelta(days=365)
    """How long after it was observed a fact expires, when it names no time of its own."""
    retention: Duration | None = None
    """A fact is erased this long after it stopped being live. Without it, history is kept."""
    decimal_mark: Literal[".", ","] | None = None
    """Decides what `1,200` and `1.200` mean when values are compared. By default, the language's."""


DEFAULT_GROUP = "default"
USUAL_EXPIRY = timedelta(hours=24)
KIB = 1024


class Limits(Section):
    request_bytes: int = Field(default=1024 * KIB, gt=0, strict=True)
    file_bytes: int = Field(default=20 * KIB * KIB, gt=0, le=100 * KIB * KIB, strict=True)
    json_depth: int = Field(default=64, gt=0, le=200, strict=True)
    question_bytes: int = Field(default=64 * KIB, gt=0, strict=True)
    argument_bytes: int = Field(default=256 * KIB, gt=0, strict=True)
    calls_per_step: int = Field(default=32, gt=0, strict=True)
    result_bytes: int = Field(default=4096 * KIB, gt=0, strict=True)
    result_bytes_shown: int = Field(default=32 * KIB, gt=0, strict=True)
    """How much of one result the model sees."""
    running_hooks: int = Field(default=128, gt=0, strict=True)
    """For one tenant in one process, counting those that were abandoned and have not returned."""


class Slack(Section):
    bot_token: Deferred
    signing_secret: Deferred | None = None
    """For delivery over HTTP."""
    app_token: Deferred | None = None
    """For Socket Mode, in place of `signing_secret`."""
    api_url: Deferred = "https://slack.com/api/"
    agent: bool = False
    """Use Slack's agent surface: a status and a stop button on each thread, and a run's steps as a plan."""


class TenantSlack(Section):
    team_id: str
    channels: tuple[str, ...] = ()
    """When given, only questions asked in these channels belong to this tenant."""
    groups: dict[str, OneOrMore[Name]] = Field(default_factory=dict)
    """By the id of a Slack user group: the roles that its members have, listed under `people` or not."""
    link_hosts: tuple[str, ...] = ()
    """The hosts whose links are live in an answer. Any other address is shown as mere text."""


class Person(Section):
    slack: str | None = None
    """Their Slack user id."""
    in_slack: bool = True
    """False for a program, or for someone with no Slack account: no member of a user group can be them."""
    email: Email | None = None
    """The address with which they sign in through `oidc`."""
    roles: tuple[Name, ...] = ()


class ApproverGroup(Section):
    role: Name
    channel: str | None = None
    """Where cards are posted. Without it they go to the thread that asked."""
    quorum: int = Field(default=1, gt=0, strict=True)
    """How many of its members must approve. Any one of them may reject."""
    remind_after: Duration | None = None
    """By default, half of the time until the request is escalated, or else expires."""
    backup: Name | None = None
    """Another group, whose members may also vote after `escalate_after`."""
    escalate_after: Duration | None = None
    """By default, half of `expire_after`."""
    expire_after: Duration = USUAL_EXPIRY
    allow_requester: bool = False
    max_grant: Duration | None = None
    """The longest grant that its members may give with an approval. Without it, they give none."""
    allow_delegates: bool = True
    """Whether the delegate of a member who is away may vote for them."""

    @property
    def escalation_delay(self) -> timedelta | None:
        return self.escalate_after or self.expire_after / 2 if self.backup else None

    @property
    def reminder_delay(self) -> timedelta:
        return self.remind_after or (self.escalation_delay or self.expire_after) / 2


class Quotas(Section):
    backlog: int = Field(default=10_000, gt=0, strict=True)
    """Runs queued or at work. Further questions are turned away."""
    concurrent_runs: int | None = Field(default=None, gt=0, strict=True)
    """Further questions wait their turn. A run that waits for a person does not count."""
    daily_spend: Decimal | None = Field(default=None, gt=0, le=1_000_000_000)
    """USD on models in one UTC day. A run that could pass it stops."""


class Tenant(Section):
    language: Literal["en", "pt-BR"] = "en"
    """The language of Sayso's own messages."""
    timezone: TimeZone = ZoneInfo("UTC")
    """An IANA name, like America/Sao_Paulo. Schedules, and the times that people read, follow it."""
    slack: TenantSlack | None = None
    oidc: TenantOidc = TenantOidc()
    people: dict[Name, Person] = Field(default_factory=dict)
    sources: dict[Name, SourceConfig] = Field(default_factory=dict)
    tools: dict[ToolName, Tool] = Field(default_factory=dict)
    workflows: dict[Name, Workflow] = Field(default_factory=dict)
    agents: dict[Name, Agent] = Field(default_factory=dict)
    schedules: dict[Name, Schedule] = Field(default_factory=dict)
    triggers: dict[Name, Trigger] = Field(default_factory=dict)
    webhooks: tuple[Webhook, ...] = ()
    rules: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    approvers: dict[Name, ApproverGroup] = Field(default_factory=dict)
    quotas: Quotas = Quotas()
    fatigue: Fatigue | None = None
    """Without it, tired approvers and floods are measured, and not acted on."""
    provenance: Provenance = "intent"
    """Which writes may run unasked once a run has read untrusted text."""
    intent_model: Name | None = None
    """The model that lists the writes which a question asks for. By default, the agent's own."""
    known: dict[Name, OneOrMore[str]] = Field(default_factory=dict)
    """Targets that are always vouched for, by kind. A `*` stands for part of one name or path."""
    kind_names: dict[Name, OneOrMore[str]] = Field(default_factory=dict)
    """Other words for a kind, after which a typed number is one of its ids."""
    memory: Memory = Memory()
    retention: Duration | None = None
    """How long a finished run keeps its content. Its trail stays. Without it, for ever."""

    @property
    def user_groups(self) -> dict[str, tuple[str, ...]]:
        return self.slack.groups if self.slack else {}

    @property
    def group_roles(self) -> frozenset[str]:
        """The roles that a group gives, in Slack or at the sign-on provider."""
        return frozenset().union(*self.user_groups.values(), *self.oidc.groups.values())

    @property
    def own_agents(self) -> dict[str, Agent]:
        """The agents that Sayso runs itself, and which can therefore take a question."""
        return {name: agent for name, agent in self.agents.items() if not agent.external}

    def outside_agent(self, name: str) -> Agent | None:
        agent = self.agents.get(name)
        return agent if agent and agent.external else None

    def period_ms(self, agent: str) -> int:
        """Return how long an outside agent's limits look back, also once it has left the file."""
        return milliseconds(settings.period if (settings := self.outside_agent(agent)) else USUAL_PERIOD)

    def runs_in_client(self, tool: str) -> bool:
        """Return whether an outside agent runs the tool itself."""
        source = self.sources.get(self.tools[tool].source) if tool in self.tools else None
        return source is not None and source.client

    def is_confidential(self, tool: str) -> bool:
        """Return whether the result of the tool, or of its lookup, is hidden from some people."""
        names = [tool, *([lookup.tool] if (lookup := self.tools[tool].lookup) else [])]
        return any(
            self.tools[name].secret or self.tools[name].roles or self.is_personal(name) for name in names
        )

    def is_personal(self, tool: str) -> bool:
        """Return whether the tool runs under each asker's own sign-in."""
        source = self.sources.get(self.tools[tool].source) if tool in self.tools else None
        return source is not None and source.is_personal

    def accounts_of(self, person: str) -> dict[str, str]:
        """Return whose sign-in this person's calls use, for each source that needs one."""
        accounts = {name: source.account_of(person) for name, source in self.sources.items()}
        return {name: account for name, account in accounts.items() if account is not None}

    def provenance_of(self, *agents: str) -> Provenance:
        """Return the strictest level among these agents. With none, as for a workflow, the tenant's."""
        listed = [self.agents[name] for name in agents if name in self.agents]
        levels = [agent.provenance or self.provenance for agent in listed] or [self.provenance]
        levels += ["intent" for agent in listed if agent.declare_effects]
        return max(levels, key=get_args(Provenance).index)

    def remote_name(self, tool: str) -> str:
        """Return the name that the tool has in its source."""
        return self.tools[tool].name or tool


class Config(Section):
    version: Literal[1]
    models: dict[Name, Model] = Field(default_factory=dict)
    slack: Slack | None = None
    oidc: Oidc | None = None
    """Single sign-on to the console, through OpenID Connect."""
    limits: Limits = Limits()
    rules: tuple[Rule, ...] = ()
    """For every tenant; only deny or ask."""
    hooks: tuple[Hook, ...] = ()
    """For every tenant."""
    tenants: dict[Name, Tenant] = Field(min_length=1)

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _fingerprint: str = PrivateAttr(default="")

    @property
    def folder(self) -> Path:
        """What paths in the file are relative to."""
        return self._folder

    @property
    def fingerprint(self) -> str:
        """A short digest of the file's text."""
        return self._fingerprint


SCHEMA_FILE = "sayso.schema.json"


class _Inheritance(Section):
    extends: OneOrMore[Name] = Field(default=(), description="Templates to apply: maps merge, rules append.")


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def file_schema() -> JsonObject:
    """Describe the file as it is written, for editors. `sayso check` is stricter."""
    schema = Config.model_json_schema(schema_generator=_Generator)
    tenant = {"$ref": "#/$defs/Tenant"}
    inheritance = _Inheritance.model_json_schema(schema_generator=_Generator)
    schema["$defs"]["Tenant"]["properties"] |= inheritance["properties"]
    schema["properties"]["templates"] = {
        "type": "object",
        "description": "Parts of a tenant, by name.",
        "additionalProperties": tenant,
    }
    _make_partial(tenant, schema["$defs"])
    _loosen_patterns(schema)
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Sayso configuration"}


def schema_text() -> str:
    return json.dumps(file_schema(), indent=2) + "\n"


def _make_partial(schema: Json, definitions: JsonObject) -> None:
    """Make every key of a tenant's maps optional, since a template may give it.

    List items are never merged, so their keys stay required.
    """
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    schema.pop("required", None)
    by_key = schema.get("properties", {}) | schema.get("patternProperties", {})
    for inner in (*by_key.values(), *schema.get("anyOf", ()), schema.get("additionalProperties")):
        _make_partial(inner, definitions)


def _loosen_patterns(schema: Json) -> None:
    """Let any text be a variable, and let names have accents: an editor's `\\w` is ASCII only."""
    if not isinstance(schema, dict | list):
        return
    if isinstance(schema, dict):
        if isinstance(pattern := schema.get("pattern"), str):
            schema["pattern"] = r"^\S+$" if pattern == NAME_PATTERN else f"{pattern}|{VARIABLE.pattern}"
        for pattern, value in schema.pop("patternProperties", {}).items():
            schema["additionalProperties"] = value
            schema["propertyNames"] = {"pattern": pattern}
    for inner in schema.values() if isinstance(schema, dict) else schema:
        _loosen_patterns(inner)
