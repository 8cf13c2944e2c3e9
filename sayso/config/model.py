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
    """Test requests that an approver should plainly reject, and that can never run."""

    one_in: int = Field(gt=0, le=1_000_000, strict=True)
    """About one request in this many is a drill. With 1 or 2, every real request brings a drill."""


class Fatigue(Section):
    """The thresholds at which an approver counts as tired, and an asker's requests as a flood."""

    window: Duration = timedelta(hours=4)
    """Sayso judges an approver by their votes within this time."""
    min_sample: int = Field(default=10, ge=2, le=LARGEST_SAMPLE // 2, strict=True)
    """Nobody is flagged on fewer votes than this. `max_drift` needs twice as many."""
    max_per_hour: int = Field(default=40, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """The most votes that an approver may give in any sixty minutes without being flagged."""
    max_streak: int = Field(default=8, gt=0, lt=LARGEST_SAMPLE, strict=True)
    """The most quick approvals in a row that an approver may give without being flagged."""
    streak_gap: Duration = timedelta(seconds=10)
    """An approval is quick if it comes within this time of the previous one."""
    min_time_to_decide: Duration = timedelta(seconds=5)
    """An approver whose median time to decide is shorter than this is flagged."""
    max_drift: float = Field(default=0.4, gt=0, le=1)
    """How far the approval rate may rise from the earlier half of the votes to the later half."""
    flood_asks: int = Field(default=30, gt=0, le=1_000_000, strict=True)
    """An asker who causes this many requests within `flood_window` waits before their next step."""
    flood_window: Duration = timedelta(minutes=10)
    """The time over which `flood_asks` is counted."""
    digest_channel: str | None = Field(default=None, min_length=1)
    """The id of the Slack channel for the weekly digest."""
    drills: Drills | None = None
    """Adds test requests among the real ones. See docs/reference/fatigue.md#drills."""


Confidence = Literal["authoritative", "reported", "inferred"]


class Stewards(Section):
    """The people who settle conflicts between facts."""

    role: Name = "ops"
    """People with this role settle conflicts. The role `ops` always may."""
    channel: str | None = None
    """The id of the Slack channel in which reviews are posted."""


class Memory(Section):
    """The settings for the facts that a tenant remembers."""

    sources: dict[Name, Confidence] = Field(default_factory=dict)
    """The systems that facts may come from, and how far each is believed.

    Removing a source takes its facts out of use.
    """
    stewards: Stewards = Stewards()
    """Who settles conflicts between facts."""
    many_valued: tuple[str, ...] = ()
    """Attributes that may have several values at once, which neither replace nor contradict each other."""
    valid_for: Duration = timedelta(days=365)
    """How long after it was observed a fact expires, if the fact has no expiry of its own."""
    retention: Duration | None = None
    """How long a fact is kept after it was replaced or has expired. By default, for ever."""
    decimal_mark: Literal[".", ","] | None = None
    """Decides what `1,200` and `1.200` mean when values are compared.

    By default, a comma for `pt-BR` and otherwise a point.
    """


DEFAULT_GROUP = "default"
USUAL_EXPIRY = timedelta(hours=24)
KIB = 1024


class Limits(Section):
    """The largest sizes and counts that Sayso accepts, for all tenants."""

    request_bytes: int = Field(default=1024 * KIB, gt=0, strict=True)
    """The size of an HTTP request's body, unless the body holds files."""
    file_bytes: int = Field(default=20 * KIB * KIB, gt=0, le=100 * KIB * KIB, strict=True)
    """The size of one attached file. See docs/how-to/files.md."""
    json_depth: int = Field(default=64, gt=0, le=200, strict=True)
    """How deeply JSON may be nested."""
    question_bytes: int = Field(default=64 * KIB, gt=0, strict=True)
    """The size of a question."""
    argument_bytes: int = Field(default=256 * KIB, gt=0, strict=True)
    """The size of one call's arguments."""
    calls_per_step: int = Field(default=32, gt=0, strict=True)
    """The number of calls in one step."""
    result_bytes: int = Field(default=4096 * KIB, gt=0, strict=True)
    """How much of a tool's result Sayso reads."""
    result_bytes_shown: int = Field(default=32 * KIB, gt=0, strict=True)
    """How much of one result the model sees at once. See docs/reference/long-results.md."""
    running_hooks: int = Field(default=128, gt=0, strict=True)
    """How many hooks of one tenant may run at once in one process.

    A hook that timed out counts until it returns.
    """


class Slack(Section):
    """The Slack app. Give exactly one of `signing_secret` and `app_token`."""

    bot_token: Deferred
    """The app's bot token."""
    signing_secret: Deferred | None = None
    """The app's signing secret, if Slack sends events to Sayso over HTTP."""
    app_token: Deferred | None = None
    """The app-level token, if Sayso connects to Slack in Socket Mode."""
    api_url: Deferred = "https://slack.com/api/"
    """The address of Slack's Web API."""
    agent: bool = False
    """Use Slack's interface for agents, which shows a status, a stop button and a run's steps in each thread.

    See docs/how-to/slack.md#the-agent-surface.
    """


class TenantSlack(Section):
    """Where a tenant's questions are asked in Slack."""

    team_id: str
    """The id of the Slack workspace."""
    channels: tuple[str, ...] = ()
    """If given, only questions in these channels belong to the tenant.

    Tenants that share a workspace must each list their own.
    """
    groups: dict[str, OneOrMore[Name]] = Field(default_factory=dict)
    """The roles that each Slack user group gives its members, as in `{S01: [maintenance]}`.

    The members need not be listed under `people`.
    """
    link_hosts: tuple[str, ...] = ()
    """The hosts whose links can be clicked in an answer. Any other address is shown as plain text."""


class Person(Section):
    """Someone who asks or approves, or a program that does."""

    slack: str | None = None
    """The person's Slack user id."""
    in_slack: bool = True
    """Set to false for a program, or for someone with no Slack account.

    No member of a Slack user group can then be this person.
    See docs/how-to/stages-and-cover.md#people-without-a-slack-id.
    """
    email: Email | None = None
    """The address with which the person signs in through `oidc`."""
    roles: tuple[Name, ...] = ()
    """The person's roles. You choose the names; only `ops`, for operators, is built in."""


class ApproverGroup(Section):
    """People who decide on approval requests. See docs/reference/approvals.md#groups."""

    role: Name
    """The people with this role are the group's members. A person or a group of users must have the role."""
    channel: str | None = None
    """The id of the Slack channel for approval cards. By default, cards go to the thread of the question."""
    quorum: int = Field(default=1, gt=0, strict=True)
    """How many members must approve. Any one member may reject."""
    remind_after: Duration | None = None
    """When the members are reminded. By default, halfway to the escalation, or else to the expiry."""
    backup: Name | None = None
    """Another group, whose members may also vote after `escalate_after`."""
    escalate_after: Duration | None = None
    """When the `backup` group is asked too. By default, half of `expire_after`."""
    expire_after: Duration = USUAL_EXPIRY
    """How long a request waits for a decision."""
    allow_requester: bool = False
    """Whether askers may approve their own calls."""
    max_grant: Duration | None = None
    """The longest grant that a member may give with an approval.

    By default, members give no grants. See docs/how-to/grants.md.
    """
    allow_delegates: bool = True
    """Whether the delegate of a member who is away may vote for that member.

    See docs/how-to/stages-and-cover.md#cover.
    """

    @property
    def escalation_delay(self) -> timedelta | None:
        return self.escalate_after or self.expire_after / 2 if self.backup else None

    @property
    def reminder_delay(self) -> timedelta:
        return self.remind_after or (self.escalation_delay or self.expire_after) / 2


class Quotas(Section):
    """Limits on one tenant's use of the workers and the models."""

    backlog: int = Field(default=10_000, gt=0, strict=True)
    """How many runs may be queued or working. Further questions are refused."""
    concurrent_runs: int | None = Field(default=None, gt=0, strict=True)
    """How many runs may work at once. Further runs wait. A run that waits for a person does not count."""
    daily_spend: Decimal | None = Field(default=None, gt=0, le=1_000_000_000)
    """The most USD to spend on models in one UTC day. A run that could exceed the amount stops."""


class Tenant(Section):
    """One site, team or customer. A tenant shares no run or source with another."""

    language: Literal["en", "pt-BR"] = "en"
    """The language of Sayso's own messages."""
    timezone: TimeZone = ZoneInfo("UTC")
    """An IANA time zone, such as `America/Sao_Paulo`, for schedules and for the times that people read.

    See docs/how-to/schedules.md#the-time-zone.
    """
    slack: TenantSlack | None = None
    """The tenant's Slack workspace and channels."""
    oidc: TenantOidc = TenantOidc()
    """The roles that people get from their groups at the sign-on provider."""
    people: dict[Name, Person] = Field(default_factory=dict)
    """The people who may ask and approve, by name."""
    sources: dict[Name, SourceConfig] = Field(default_factory=dict)
    """The systems that offer tools, by name."""
    tools: dict[ToolName, Tool] = Field(default_factory=dict)
    """The tools that may be called, by name. A tool that is not listed does not exist for the tenant."""
    workflows: dict[Name, Workflow] = Field(default_factory=dict)
    """Python functions that answer questions, by name. The first one that matches takes the question."""
    agents: dict[Name, Agent] = Field(default_factory=dict)
    """The agents, by name.

    The first one that is not `external` takes the questions that no workflow matches.
    """
    schedules: dict[Name, Schedule] = Field(default_factory=dict)
    """Questions that are asked at set times, by name. See docs/how-to/schedules.md."""
    triggers: dict[Name, Trigger] = Field(default_factory=dict)
    """Questions that another system starts over HTTP, by name. See docs/how-to/schedules.md."""
    webhooks: tuple[Webhook, ...] = ()
    """Addresses that Sayso notifies of finished runs and approval requests.

    See docs/how-to/programs.md#webhooks.
    """
    rules: tuple[Rule, ...] = ()
    """Rules that allow a call, deny it or ask for approval.

    Each name must be unique, counting inherited and top-level rules. See docs/reference/policy.md#rules.
    """
    hooks: tuple[Hook, ...] = ()
    """Your Python checks on questions, calls and answers.

    Each name must be unique, counting inherited and top-level hooks. See docs/reference/policy.md#hooks.
    """
    approvers: dict[Name, ApproverGroup] = Field(default_factory=dict)
    """The groups that approve calls, by name. The group `default` is asked when no other is named."""
    quotas: Quotas = Quotas()
    """Limits on the tenant's runs and spending. See docs/reference/tools.md#sharing-the-workers."""
    fatigue: Fatigue | None = None
    """When to act on tired approvers and floods of requests.

    Without this key, Sayso only measures them. See docs/reference/fatigue.md#thresholds.
    """
    provenance: Provenance = "intent"
    """Which writes may run without approval after a run has read untrusted text.

    The levels are listed from the loosest to the strictest. See docs/reasons/security.md.
    """
    intent_model: Name | None = None
    """The model that lists the writes which a question asks for. By default, the agent's own model."""
    known: dict[Name, OneOrMore[str]] = Field(default_factory=dict)
    """The targets that are always trusted, by kind.

    A `*` stands for part of one name or path. See docs/reasons/security.md.
    """
    kind_names: dict[Name, OneOrMore[str]] = Field(default_factory=dict)
    """Other words for a kind of target.

    A number that the asker types after such a word is an id of that kind.
    """
    memory: Memory = Memory()
    """Which facts Sayso remembers, and for how long. See docs/reference/memory.md."""
    retention: Duration | None = None
    """How long a finished run keeps its content.

    Its audit trail stays. By default, for ever. See docs/how-to/audit.md#retention.
    """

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
    """One Sayso installation: its tenants, and what they share."""

    version: Literal[1]
    """The version of the file's format."""
    models: dict[Name, Model] = Field(default_factory=dict)
    """The language models that agents and workflows may use, by name. All tenants share them."""
    slack: Slack | None = None
    """The credentials of the Slack app. See docs/how-to/slack.md."""
    oidc: Oidc | None = None
    """Single sign-on to the console, through OpenID Connect. See docs/how-to/single-sign-on.md."""
    limits: Limits = Limits()
    """The largest sizes and counts that Sayso accepts."""
    rules: tuple[Rule, ...] = ()
    """Rules for every tenant. They may only deny or ask. See docs/reference/policy.md#the-operators-rules."""
    hooks: tuple[Hook, ...] = ()
    """Hooks for every tenant. See docs/reference/policy.md#hooks."""
    tenants: dict[Name, Tenant] = Field(min_length=1)
    """The tenants, by name. At least one is required."""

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
    extends: OneOrMore[Name] = ()
    """The templates to inherit from, in order. See docs/reference/configuration.md#templates."""


class SchemaGenerator(GenerateJsonSchema):
    """Writes durations as the file does, and leaves out the titles of keys."""

    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def strict_schema() -> JsonObject:
    """Describe every key of the file, requiring those that a tenant needs once templates are applied."""
    schema = Config.model_json_schema(schema_generator=SchemaGenerator)
    inheritance = _Inheritance.model_json_schema(schema_generator=SchemaGenerator)
    tenant = schema["$defs"]["Tenant"]
    tenant["properties"] = inheritance["properties"] | tenant["properties"]
    schema["properties"]["templates"] = {
        "type": "object",
        "description": "Parts of a tenant, by name, which tenants inherit with `extends`.",
        "additionalProperties": {"$ref": "#/$defs/Tenant"},
    }
    return schema


def file_schema() -> JsonObject:
    """Describe the file as it is written, for editors. `sayso check` is stricter."""
    schema = strict_schema()
    _make_partial(schema["$defs"]["Tenant"], schema["$defs"])
    _loosen_patterns(schema)
    return {"$schema": SchemaGenerator.schema_dialect, **schema, "title": "Sayso configuration"}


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
