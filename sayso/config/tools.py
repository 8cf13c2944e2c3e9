"""A tenant's `sources` and `tools`, and the `facts` that a tool's results give."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sayso.config.values import Deferred, Duration, Effect, Name, OneOrMore, Section, ToolName, short_for
from sayso.models import BUILT_IN_SOURCE
from sayso.paths import PLACEHOLDER, Place, ValuePath, is_at, is_within, shared_steps, split_path

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"[\t -~]*")


class OAuth(Section):
    """OAuth for a remote MCP server. Without `sign_in`, Sayso uses the client credentials grant."""

    sign_in: Literal["tenant", "person"] | None = None
    """Who signs in through a browser: an operator, once for the tenant, or each person for themselves.

    See docs/how-to/hosted-servers.md.
    """
    client_id: Deferred | None = None
    """The OAuth client id.

    With `sign_in`, it is needed only if the server does not register clients by itself.
    """
    client_secret: Deferred | None = Field(default=None, min_length=1)
    """The OAuth client secret."""
    scopes: tuple[str, ...] = ()
    """The scopes to ask for."""
    issuer: Deferred | None = None
    """The authorization server, which alone receives the secret.

    By default, the MCP server's own origin or, with no `client_id`, the server that the MCP server names.
    """


class McpServer(Section):
    """An MCP server. Give exactly one of `command` and `url`."""

    command: tuple[Deferred, ...] = Field(default=(), min_length=1)
    """The program and arguments of a local (stdio) server. It starts in the configuration file's folder."""
    env: dict[str, Deferred] = Field(default_factory=dict)
    """Environment variables for `command`."""
    url: Deferred | None = None
    """The Streamable HTTP endpoint of a remote server."""
    token: Deferred | None = Field(default=None, min_length=1)
    """A bearer token to send to `url`."""
    oauth: OAuth | None = None
    """Gets the token for `url` through OAuth, in place of `token`."""
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Headers to send with every request to `url`."""
    proxy: Deferred | None = None
    """The HTTP proxy through which to reach `url`. Proxies from the environment are never used."""
    allow_insecure_http: bool = Field(default=False, strict=True)
    """Lets `token` and `oauth` use plain HTTP to another machine."""


class Sandbox(Section):
    """What a confined MCP server may reach.

    It has no network, and no files except these paths, the system's libraries and its own installation.
    """

    read: tuple[Deferred, ...] = ()
    """The paths that the server may read."""
    write: tuple[Deferred, ...] = ()
    """The paths that the server may write."""


def _from_switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class ApiOAuth(Section):
    """OAuth for an `openapi` source, with the client credentials grant."""

    token_url: Deferred
    """The token endpoint, which alone receives the secret.

    It must use HTTPS, unless it is on this machine.
    """
    client_id: Deferred
    """The OAuth client id."""
    client_secret: Deferred = Field(min_length=1)
    """The OAuth client secret."""
    scopes: tuple[str, ...] = ()
    """The scopes to ask for."""
    client_auth: Literal["basic", "post"] = "basic"
    """Where the id and the secret are sent: in an HTTP Basic header, or in the posted form."""
    params: dict[str, Deferred] = Field(default_factory=dict)
    """More fields for the token request, such as `audience`."""


class SourceConfig(Section):
    """A system that offers tools. Give exactly one of `python`, `mcp`, `openapi` and `client`."""

    python: str | None = None
    """A `.py` file, or an importable module, whose typed functions are the tools.

    See docs/how-to/sources.md.
    """
    settings: dict[str, Any] = Field(default_factory=dict)
    """Values that Python tools receive as `ToolContext.settings`."""
    mcp: McpServer | None = None
    """An MCP server that offers the tools. See docs/how-to/sources.md#mcp."""
    sandbox: Annotated[
        Sandbox | None, BeforeValidator(_from_switch, json_schema_input_type=Sandbox | bool | None)
    ] = None
    """Confines `mcp.command` with bubblewrap.

    `true` allows no extra paths. See docs/how-to/sources.md#the-sandbox.
    """
    openapi: Deferred | None = None
    """The path of an OpenAPI document, whose operations are the tools. See docs/how-to/openapi.md."""
    base_url: Deferred | None = None
    """The API's address, required with `openapi`. Requests go only here, whatever the document says."""
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Headers to send with every request to `base_url`."""
    oauth: ApiOAuth | None = None
    """Gets the bearer token for `base_url` through OAuth.

    See docs/how-to/openapi.md#signing-in-with-oauth.
    """
    idempotency_header: str = "Idempotency-Key"
    """The header that carries a write's idempotency key to `base_url`."""
    client: StrictBool = False
    """The tools run in an outside agent's own process, and Sayso only decides whether each call may run.

    See docs/reference/outside-agents.md#tools-that-the-client-runs.
    """
    max_concurrent: int = Field(default=32, gt=0, strict=True)
    """How many calls may run at once in one worker process.

    A Python call counts until it returns, even after its timeout.
    """

    @property
    def sign_in(self) -> str | None:
        return self.mcp.oauth.sign_in if self.mcp and self.mcp.oauth else None

    @property
    def is_personal(self) -> bool:
        return self.sign_in == "person"

    def account_of(self, person: str) -> str | None:
        """Return whose sign-in this person's calls use: their own, "" for the tenant's, or None for none."""
        return None if self.sign_in is None else person if self.is_personal else ""


RESULT, ARGUMENTS = "result", "args"


def _into_result(path: str) -> str:
    if split_path(path)[0] != RESULT:
        raise ValueError(f"a fact's value comes from the result. Write it like {RESULT}.items.*.voltage")
    return path


def _template(text: str) -> str:
    if set("{}") & set(PLACEHOLDER.sub("", text)):
        raise ValueError("a brace has no partner. Write it like equipment:{result.id}")
    for path in PLACEHOLDER.findall(text):
        if split_path(path)[0] not in (RESULT, ARGUMENTS):
            raise ValueError(
                f"a path in braces starts with {RESULT} or {ARGUMENTS}. Write it like {{result.id}}"
            )
    return text


Template = Annotated[str, Field(min_length=1), AfterValidator(_template)]


class FactMapping(Section):
    """A field of a tool's result that Sayso remembers as a fact."""

    subject: Template
    """What the fact is about: text with paths in braces, such as `equipment:{result.items.*.id}` or
    `order:{args.order_id}`.
    """
    attribute: str = Field(min_length=1, max_length=100)
    """Which property of the subject the fact gives, such as `voltage`."""
    value: Annotated[str, AfterValidator(_into_result)]
    """The path of the fact's value, starting with `result`. With `*`, each member gives a fact."""
    source: Name
    """One of `memory.sources`. It decides how far the fact is believed."""
    record: Template | None = None
    """Where in that source to check the fact, written like `subject`. By default, the tool's name."""
    valid_for: Duration
    """How long the fact holds before it expires."""

    @property
    def quotes_arguments(self) -> bool:
        """Whether the subject or record holds an argument, and so words that a planner chose."""
        paths = PLACEHOLDER.findall(f"{self.subject}{self.record or ''}")
        return any(split_path(path)[0] == ARGUMENTS for path in paths)


def _names_as_map(value: Any) -> Any:
    return {str(name): name for name in value} if isinstance(value, list) else value


_FROM_NAMES = BeforeValidator(_names_as_map, json_schema_input_type=dict[str, str] | list[str])


class Companion(Section):
    """A read that Sayso runs for a write, as its `lookup` or its `precheck`.

    A name alone stands for `tool`.
    """

    tool: ToolName
    """The tool that reads."""
    args: Annotated[dict[str, ValuePath], _FROM_NAMES] | None = None
    """The read's arguments, each as a path into the write's arguments.

    By default, the read gets those arguments of the write that it also declares.
    """
    fields: OneOrMore[ValuePath] = ()
    """The parts of the read's result that count. By default, the whole result."""


NameOrCompanion = Annotated[Companion, short_for(Companion, "tool")]


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Z]{3}", code):
        raise ValueError("a currency is three capital letters. Write it like EUR")
    return code


Currency = Annotated[str, AfterValidator(_currency)]
Label = Annotated[str, Field(min_length=1, max_length=100)]


class NameLookup(Section):
    """A read that finds the name behind an id, so that approvers see the name."""

    tool: ToolName
    """The tool that reads."""
    args: Annotated[dict[str, ValuePath], _FROM_NAMES] | None = None
    """The read's arguments, each as a path into the call's arguments.

    A `*` stands for the item that is being named. By default, the id alone is passed, under its own name.
    """
    field: ValuePath | None = None
    """Where the name is in the read's result. By default, the whole result is the name."""


class Shown(Section):
    """How an approval card shows one argument. A text alone stands for `label`."""

    label: Label | None = None
    """The words to show in place of the argument's name."""
    lookup: NameLookup | None = None
    """Shows the name behind the argument's id."""
    money: Currency | None = None
    """Shows the value as an amount in this currency, such as `EUR`."""
    cents: StrictBool = False
    """The amount is in hundredths, so 18950 is shown as 189.50."""


class CardTotal(Section):
    """The total that approvers see near the top of a card."""

    sum: ValuePath
    """The path of the numbers to add up."""
    times: ValuePath | None = None
    """Multiplies each number by the value at this path in the same item, such as its quantity."""
    money: Currency | None = None
    """Shows the total as an amount in this currency, such as `EUR`."""
    cents: StrictBool = False
    """The amounts are in hundredths, so 18950 is shown as 189.50."""

    @model_validator(mode="after")
    def _can_be_paired(self) -> Self:
        if self.times:
            shared_steps(self.sum, self.times)
        return self


_PLAIN = ("", Shown())

TEXT = "text"
ANY = "any"


class Trusted(Section):
    """A field of a result that outsiders cannot write. A name alone stands for `kind`."""

    kind: Name
    """The kind of target that the field's value is trusted as, such as `order`."""
    author: ValuePath | None = None
    """A field of the same record that names its author.

    Only records by known authors are then trusted, and so are links in their text.
    """
    author_in: Name = "member"
    """The tenant's `known` list that the author must be on."""


class Tool(Section):
    """One operation of a source that agents and workflows may call."""

    source: Name
    """Which of the tenant's sources offers the tool."""
    name: str | None = None
    """The source's own name for the tool, if that name differs."""
    effect: Effect
    """What a call does. Every effect except `read` counts as a write."""
    roles: tuple[Name, ...] = ()
    """If given, the asker needs one of these roles."""
    secret: StrictBool = False
    """In Slack, an answer that used the tool goes to the asker alone.

    The same holds for a tool with `roles`.
    """
    timeout: Duration = timedelta(seconds=30)
    """How long one call may take. A longer timeout also gives an MCP server more time to start."""
    fixed: dict[str, Any] = Field(default_factory=dict)
    """Arguments that Sayso sets and the model never sees.

    Each is a value, `{from: person}`, `{from: tenant}` or `{from: idempotency_key}`.
    """
    approvers: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """The group that approves the tool's calls when no rule names one.

    By default, the group `default`. The groups in a list decide in order.
    See docs/how-to/stages-and-cover.md#stages.
    """
    calls_per_minute: int | None = Field(default=None, gt=0, strict=True)
    """The most calls in a minute, across all workers. Further calls wait, and their runs' deadlines pause."""
    inline: StrictBool = False
    """Runs this Python read in the step worker, which then needs the source's settings.

    See docs/reference/tools.md#sharing-the-workers.
    """
    untrusted_text: StrictBool = True
    """Whether the result may hold text that other people wrote.

    Set it to false only if the result never can.
    """
    select: OneOrMore[ValuePath] | None = Field(default=None, min_length=1)
    """The only fields of the result that a model is shown.

    By default, all. Workflows and Sayso's own checks still get the whole result.
    See docs/reference/long-results.md#select.
    """
    args: dict[ValuePath, Name] = Field(default_factory=dict)
    """What each argument is: `text`, `any`, or a kind of target such as `order`.

    An argument that is left out is a target of its own name. See docs/reasons/security.md#describing-tools.
    """
    vendor_tenant: OneOrMore[ValuePath] = ()
    """Arguments named `tenant` or `tenant_id` that mean a tenant of the vendor, and not of Sayso.

    Each is a target. See docs/how-to/openapi.md#a-vendors-own-tenant.
    """
    trusted: dict[ValuePath, Annotated[Trusted, short_for(Trusted, "kind")]] = Field(default_factory=dict)
    """The fields of the result whose values are trusted as targets, by path.

    See docs/reasons/security.md#describing-tools.
    """
    accept_trusted: OneOrMore[Name] = ()
    """The kinds of target for which this purchase or delete accepts a `trusted` field that the run has only
    read.
    """
    key: OneOrMore[ValuePath] = ()
    """The arguments that identify this write to the business.

    The write happens once for each key, across runs. See docs/reference/tools.md#repeated-writes.
    """
    key_ttl: Duration | None = None
    """How long a `key` blocks a repeat after its write. Required with `key`."""
    idempotent: StrictBool = False
    """Sending the write twice with one idempotency key has the same effect as sending it once."""
    lookup: NameOrCompanion | None = None
    """A read that finds this write when its outcome is unknown.

    The read returns null if the write did not happen.
    """
    settle_after: Duration | None = None
    """How long after an attempt has ended the `lookup` is sure to show the write.

    Without it, an empty lookup never causes a resend.
    """
    facts: tuple[FactMapping, ...] = ()
    """The fields of the result to remember.

    The tool's `roles` may read them. See docs/reference/memory.md#facts-from-a-tools-result.
    """
    precheck: NameOrCompanion | None = None
    """A read whose result approvers are shown.

    The write is sent only if that result has not changed. See docs/reference/approvals.md#prechecks.
    """
    may_vary: OneOrMore[ValuePath] = ()
    """The arguments that may differ from those of the approved call, under a grant.

    See docs/how-to/grants.md.
    """
    may_lower: OneOrMore[ValuePath] = ()
    """The numbers that may be smaller than those of the approved call, though not negative, under a grant."""
    label: Label | None = None
    """The title of the tool's approval cards. See docs/how-to/cards.md."""
    show: dict[ValuePath, Annotated[Shown, short_for(Shown, "label")]] = Field(default_factory=dict)
    """How cards show each argument, by path. An argument that is left out is shown under its own name."""
    total: CardTotal | None = None
    """A total to show on the tool's cards."""
    editable: OneOrMore[ValuePath] | None = None
    """The values that an approver may change, such as `[items.*.quantity]`.

    `[]` allows no edit. By default, every argument that is not fixed.
    See docs/reference/approvals.md#edit-and-approve.
    """

    @property
    def name_lookups(self) -> dict[str, NameLookup]:
        return {path: shown.lookup for path, shown in self.show.items() if shown.lookup}

    def shown_at(self, place: Place) -> tuple[str, Shown]:
        """Return the path and the entry of `show` for a place, or an empty entry."""
        return next((entry for entry in self.show.items() if is_at(place, entry[0])), _PLAIN)

    def style_at(self, place: Place) -> Shown | CardTotal:
        """Return what says whether a place holds money: its own `show`, or else the total that adds it up."""
        shown, total = self.shown_at(place)[1], self.total
        if shown.money or total is None or not is_at(place, total.sum):
            return shown
        # What is multiplied by a price is a quantity.
        return shown if total.times and self.shown_at(split_path(total.times))[1].money else total

    def may_edit(self, place: Place) -> bool:
        if place[0] in self.fixed:
            return False
        return self.editable is None or any(is_within(place, path) for path in self.editable)

    @property
    def is_built_in(self) -> bool:
        return self.source == BUILT_IN_SOURCE
