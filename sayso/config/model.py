"""The configuration as the rest of the code sees it: templates applied, and checked as a whole."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import Field, PrivateAttr

from sayso.config.fatigue import Fatigue
from sayso.config.hooks import Hook
from sayso.config.memory import Memory
from sayso.config.planners import Agent, Model, Workflow
from sayso.config.rules import Rule
from sayso.config.sources import Source
from sayso.config.tools import Tool
from sayso.config.values import Deferred, Duration, Name, OneOrMore, Section, ToolName

DEFAULT_GROUP = "default"
USUAL_EXPIRY = timedelta(hours=24)
KIB = 1024


class Limits(Section):
    request_bytes: int = Field(default=1024 * KIB, gt=0, strict=True)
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
    slack: TenantSlack | None = None
    people: dict[Name, Person] = Field(default_factory=dict)
    sources: dict[Name, Source] = Field(default_factory=dict)
    tools: dict[ToolName, Tool] = Field(default_factory=dict)
    workflows: dict[Name, Workflow] = Field(default_factory=dict)
    agents: dict[Name, Agent] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    approvers: dict[Name, ApproverGroup] = Field(default_factory=dict)
    quotas: Quotas = Quotas()
    fatigue: Fatigue | None = None
    """Without it, tired approvers and floods are measured, and not acted on."""
    provenance: Literal["targets", "strict"] = "targets"
    """What has to be vouched for once a run has read untrusted text."""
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

    def is_confidential(self, tool: str) -> bool:
        """Not everyone may see what it returns, or what its lookup returns in its place."""
        settings = self.tools[tool]
        sources = [settings, *([self.tools[settings.lookup.tool]] if settings.lookup else [])]
        return any(each.secret or each.roles for each in sources)

    def remote_name(self, tool: str) -> str:
        """What the tool's source calls it."""
        return self.tools[tool].name or tool


class Config(Section):
    version: Literal[1]
    models: dict[Name, Model] = Field(default_factory=dict)
    slack: Slack | None = None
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
