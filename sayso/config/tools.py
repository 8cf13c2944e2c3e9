"""A tenant's `sources` and `tools`, and the `facts` that a tool's results give."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sayso.config.values import Deferred, Duration, Effect, Name, OneOrMore, Section, ToolName, short_for
from sayso.models import BUILT_IN_SOURCE
from sayso.paths import Place, ValuePath, is_at, is_within, shared_steps, split_path

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"[\t -~]*")


class OAuth(Section):
    """With `sign_in`, people sign in through a browser. Without it, the client credentials grant."""

    sign_in: Literal["tenant", "person"] | None = None
    """An operator signs in once for the tenant, or each person for themselves."""
    client_id: Deferred | None = None
    """Required without `sign_in`. With it, only for a server that does not register clients by itself."""
    client_secret: Deferred | None = Field(default=None, min_length=1)
    scopes: tuple[str, ...] = ()
    issuer: Deferred | None = None
    """The authorization server, which alone receives the secret.

    By default, the MCP server's own origin or, with no `client_id`, the one that the MCP server names.
    """


class McpServer(Section):
    """Exactly one of `command` and `url`."""

    command: tuple[Deferred, ...] = Field(default=(), min_length=1)
    """The program and its arguments. It starts in the configuration file's folder."""
    env: dict[str, Deferred] = Field(default_factory=dict)
    """Environment variables for the server."""
    url: Deferred | None = None
    """A Streamable HTTP endpoint."""
    token: Deferred | None = Field(default=None, min_length=1)
    """Sent to `url` as a bearer token."""
    oauth: OAuth | None = None
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Sent with every request to `url`."""
    proxy: Deferred | None = None
    """The HTTP proxy through which to reach `url`. The environment's proxies are never used."""
    allow_insecure_http: bool = Field(default=False, strict=True)
    """Lets `token` and `oauth` use plain HTTP beyond this machine."""


class Sandbox(Section):
    """No network, and no files but these, the system's libraries and the program's own installation."""

    read: tuple[Deferred, ...] = ()
    write: tuple[Deferred, ...] = ()


def _from_switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class ApiOAuth(Section):
    """The client credentials grant, for an `openapi` source."""

    token_url: Deferred
    """It alone receives the secret. It must be HTTPS, unless it is on this machine."""
    client_id: Deferred
    client_secret: Deferred = Field(min_length=1)
    scopes: tuple[str, ...] = ()
    client_auth: Literal["basic", "post"] = "basic"
    """Where the id and secret go: in an HTTP Basic header, or in the posted form."""
    params: dict[str, Deferred] = Field(default_factory=dict)
    """More fields for the token request, such as `audience`."""


class SourceConfig(Section):
    """Exactly one of `python`, `mcp`, `openapi` and `client`."""

    python: str | None = None
    """A file, or an importable module, of typed functions."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Passed to Python tools as `ToolContext.settings`."""
    mcp: McpServer | None = None
    sandbox: Annotated[
        Sandbox | None, BeforeValidator(_from_switch, json_schema_input_type=Sandbox | bool | None)
    ] = None
    """Runs `mcp.command` under bubblewrap. `true` lists no paths."""
    openapi: Deferred | None = None
    """The path of an OpenAPI document, whose operations are the tools."""
    base_url: Deferred | None = None
    """Required with `openapi`. Requests go here and nowhere else, whatever the document says."""
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Sent with every request to `base_url`."""
    oauth: ApiOAuth | None = None
    """Gets the bearer token for `base_url`."""
    idempotency_header: str = "Idempotency-Key"
    """The header that carries a write's idempotency key to `base_url`."""
    client: StrictBool = False
    """Its tools run in an outside agent's own process. Sayso only rules on them."""
    max_concurrent: int = Field(default=32, gt=0, strict=True)
    """Calls at once in one worker process. A Python call counts until it returns, even past its time-out."""

    @property
    def sign_in(self) -> str | None:
        return self.mcp.oauth.sign_in if self.mcp and self.mcp.oauth else None

    @property
    def is_personal(self) -> bool:
        return self.sign_in == "person"

    def account_of(self, person: str) -> str | None:
        """Return whose sign-in this person's calls use: their own, "" for the tenant's, or None for none."""
        return None if self.sign_in is None else person if self.is_personal else ""


PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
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
    subject: Template
    """Text with paths in braces, such as `equipment:{result.items.*.id}` or `order:{args.order_id}`."""
    attribute: str = Field(min_length=1, max_length=100)
    value: Annotated[str, AfterValidator(_into_result)]
    """A path that starts with `result`. With `*`, each member gives a fact."""
    source: Name
    """One of `memory.sources`, which sets the facts' confidence."""
    record: Template | None = None
    """Where in that source to check the fact, written like `subject`. By default, the tool's name."""
    valid_for: Duration

    @property
    def quotes_arguments(self) -> bool:
        """Whether the subject or record holds an argument, and so words that a planner chose."""
        paths = PLACEHOLDER.findall(f"{self.subject}{self.record or ''}")
        return any(split_path(path)[0] == ARGUMENTS for path in paths)


def _names_as_map(value: Any) -> Any:
    return {str(name): name for name in value} if isinstance(value, list) else value


_FROM_NAMES = BeforeValidator(_names_as_map, json_schema_input_type=dict[str, str] | list[str])


class Companion(Section):
    """A read that the host runs beside a write."""

    tool: ToolName
    args: Annotated[dict[str, ValuePath], _FROM_NAMES] | None = None
    """Its arguments, each as a path into the write's. By default, those of the write's that it declares."""
    fields: OneOrMore[ValuePath] = ()
    """The parts of its result that count. By default, all of it."""


NameOrCompanion = Annotated[Companion, short_for(Companion, "tool")]


def _currency(code: str) -> str:
    if not re.fullmatch("[A-Z]{3}", code):
        raise ValueError("a currency is three capital letters. Write it like EUR")
    return code


Currency = Annotated[str, AfterValidator(_currency)]
Label = Annotated[str, Field(min_length=1, max_length=100)]


class NameLookup(Section):
    """A read that finds the name behind an id, for approvers."""

    tool: ToolName
    args: Annotated[dict[str, ValuePath], _FROM_NAMES] | None = None
    """Its arguments, each as a path into the call's. A `*` stands for the item that is being named.

    By default, the id alone is passed, under its own name.
    """
    field: ValuePath | None = None
    """Where the name is in its result. By default, the result is the name."""


class Shown(Section):
    """How approvers are shown one argument."""

    label: Label | None = None
    lookup: NameLookup | None = None
    money: Currency | None = None
    """The value is an amount in this currency."""
    cents: StrictBool = False
    """The amount is in hundredths, so 18950 is shown as 189.50."""


class CardTotal(Section):
    """The total that approvers see near the top of a card."""

    sum: ValuePath
    times: ValuePath | None = None
    """Multiplies each value by this one of the same item, such as its quantity."""
    money: Currency | None = None
    cents: StrictBool = False

    @model_validator(mode="after")
    def _can_be_paired(self) -> Self:
        if self.times:
            shared_steps(self.sum, self.times)
        return self


_PLAIN = ("", Shown())

TEXT = "text"
ANY = "any"


class Trusted(Section):
    """A field of a result that outsiders cannot write."""

    kind: Name
    """The kind of target that it vouches for."""
    author: ValuePath | None = None
    """A field of the same record. Only known authors' records then count, links in their text too."""
    author_in: Name = "member"
    """The tenant's `known` list that the author must be on."""


class Tool(Section):
    source: Name
    name: str | None = None
    """The source's own name for it, when that differs."""
    effect: Effect
    roles: tuple[Name, ...] = ()
    """When given, the asker needs one of these."""
    secret: StrictBool = False
    """In Slack, an answer that used it goes to the asker alone. So it does for a tool with `roles`."""
    timeout: Duration = timedelta(seconds=30)
    fixed: dict[str, Any] = Field(default_factory=dict)
    """Arguments that the host sets: a value, or `{from: person}`, `tenant` or `idempotency_key`."""
    approvers: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """The group that its asks go to when no rule names one, or a list that decides in order."""
    calls_per_minute: int | None = Field(default=None, gt=0, strict=True)
    """Across all workers. Further calls wait, and their runs' deadlines stand still."""
    inline: StrictBool = False
    """Run this Python read in the step worker, which then needs its source's settings."""
    untrusted_text: StrictBool = True
    """False only if its result cannot hold other people's words."""
    select: OneOrMore[ValuePath] | None = Field(default=None, min_length=1)
    """The only fields of its result that a model is shown. Workflows and the host still get all of it."""
    args: dict[ValuePath, Name] = Field(default_factory=dict)
    """What each argument is: `text`, `any`, or a kind of target. One left out is a target of its own name."""
    vendor_tenant: OneOrMore[ValuePath] = ()
    """Arguments named `tenant` or `tenant_id` that mean a tenant of the vendor's. Each is a target."""
    trusted: dict[ValuePath, Annotated[Trusted, short_for(Trusted, "kind")]] = Field(default_factory=dict)
    """The fields of its result that vouch for targets."""
    accept_trusted: OneOrMore[Name] = ()
    """The kinds for which this purchase or delete accepts a trusted field that was merely read."""
    key: OneOrMore[ValuePath] = ()
    """The arguments that identify this write to the business. It happens once for each, across runs."""
    key_ttl: Duration | None = None
    """How long a `key` holds after its write. Required with `key`."""
    idempotent: StrictBool = False
    """Sending it twice with one idempotency key has the effect of sending it once."""
    lookup: NameOrCompanion | None = None
    """A read that finds this write after an unknown outcome, and returns null if it did not happen."""
    settle_after: Duration | None = None
    """How long after an attempt has ended the `lookup` is sure to show it. Without it, nothing is resent."""
    facts: tuple[FactMapping, ...] = ()
    """Fields of its result to remember, readable by the tool's `roles`."""
    precheck: NameOrCompanion | None = None
    """A read that approvers are shown. The write is sent only if it is unchanged by then."""
    may_vary: OneOrMore[ValuePath] = ()
    """Under a grant, these arguments may differ from the approved call's."""
    may_lower: OneOrMore[ValuePath] = ()
    """Under a grant, these numbers may be smaller than the approved call's, though not negative."""
    label: Label | None = None
    """The title of its cards, in the approvers' words."""
    show: dict[ValuePath, Annotated[Shown, short_for(Shown, "label")]] = Field(default_factory=dict)
    """How cards show its arguments, by path. One that is left out is shown under its own name."""
    total: CardTotal | None = None
    editable: OneOrMore[ValuePath] | None = None
    """The values that an approver may change. By default, every argument that is not fixed."""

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
