"""The `rules` and `hooks` of a tenant or of the operator, and the conditions in a rule's `when`.

One class holds every form of condition, because pydantic reports a mistake in a union once for each member.
"""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, WithJsonSchema, field_validator, model_validator

from sayso.authoring import HookPoint
from sayso.config.values import Duration, Effect, Name, OneOrMore, Section, ToolName
from sayso.jsondata import as_decimal
from sayso.paths import ValuePath, shared_steps

# These read a value, and need an operator to say what about it.
MEASURES = ("arg", "sum", "count", "total")
SUBJECTS = (*MEASURES, "role", "agent", "all", "any", "not")
ORDERINGS = ("gt", "gte", "lt", "lte")
OPERATORS = ("eq", "ne", *ORDERINGS, "in", "not_in", "matches", "exists")
_FIELD_OF_KEYWORD = {"in": "in_", "not": "not_"}


def _number(value: object) -> Decimal:
    if (number := as_decimal(value)) is None:
        raise ValueError("this needs a number, written without quotes")
    return number


def _scalar(value: object) -> str | bool | Decimal:
    if isinstance(value, str | bool):
        return value
    if (number := as_decimal(value)) is None:
        raise ValueError("this needs one text, number or boolean; `in` takes a list, and `exists` tests null")
    return number


Number = Annotated[Decimal, BeforeValidator(_number), WithJsonSchema({"type": "number"})]
Scalar = Annotated[Any, BeforeValidator(_scalar), WithJsonSchema({"type": ["string", "number", "boolean"]})]


def _refuse_empty(value: Any) -> Any:
    """Refuse a key that is left blank, which would otherwise mean no restriction at all."""
    if value is None or (isinstance(value, list | tuple) and not value):
        raise ValueError("this is empty: give it a value, or remove the key")
    return value


def check_times(path: str | None, times: str | None) -> None:
    """Raise ValueError unless `times` can be paired with the `sum` at `path`."""
    if times is None:
        return
    if path is None:
        raise ValueError("`times` multiplies the numbers of a `sum`: give `sum: PATH` beside it")
    shared_steps(path, times)


class Total(Section):
    """A total over the calls to every tool that the rule covers, including the call being judged.

    Give exactly one of `sum` and `count`.
    """

    sum: ValuePath | None = None
    """Adds up the numbers at this path of each call's arguments."""
    times: ValuePath | None = None
    """Multiplies each number of `sum` by the one at this path, such as a price by its quantity."""
    count: Literal["calls"] | None = None
    """Counts the calls."""
    by: Literal["person", "tenant"]
    """Whose calls count: the asker's own, or those of the whole tenant."""
    window: Duration
    """How far back calls count."""

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        if (self.sum is None) == (self.count is None):
            raise ValueError("a total is either a sum or a count: give `sum: PATH`, or `count: calls`")
        check_times(self.sum, self.times)
        return self


class Condition(Section):
    """A test of a call.

    Give `arg`, `sum`, `count` or `total` with one operator, from `eq` to `exists`. Or give one of `role`,
    `agent`, `all`, `any` and `not`.
    """

    arg: ValuePath | None = None
    """Tests the value, or values, at this path of the call's arguments."""
    sum: ValuePath | None = None
    """Tests the total of the numbers at this path."""
    times: ValuePath | None = None
    """Multiplies each number of `sum` by the one at this path, such as a price by its quantity."""
    count: ValuePath | None = None
    """Tests how many values are at this path."""
    total: Total | None = None
    """Tests a running total, across runs. See docs/reference/policy.md#running-totals."""
    role: OneOrMore[Name] | None = None
    """The asker has one of these roles."""
    agent: OneOrMore[Name] | None = None
    """One of these agents or workflows proposed the call."""
    all: tuple["Condition", ...] | None = None
    """Every one of these conditions holds."""
    any: tuple["Condition", ...] | None = None
    """At least one of these conditions holds."""
    not_: "Condition | None" = Field(default=None, alias="not")
    """This condition does not hold."""

    eq: Scalar | None = None
    """The value equals this."""
    ne: Scalar | None = None
    """The value does not equal this."""
    gt: Number | None = None
    """The value is greater than this."""
    gte: Number | None = None
    """The value is at least this."""
    lt: Number | None = None
    """The value is less than this."""
    lte: Number | None = None
    """The value is at most this."""
    in_: OneOrMore[Scalar] | None = Field(default=None, alias="in")
    """The value is one of these."""
    not_in: OneOrMore[Scalar] | None = None
    """The value is none of these."""
    matches: OneOrMore[str] | None = None
    """The whole text fits one of these patterns, in which `*` is any run of characters and `?` is one
    character.
    """
    exists: StrictBool | None = None
    """Whether the value is there and is not null."""

    _no_blanks = field_validator("*", mode="before")(_refuse_empty)

    @property
    def subject(self) -> str:
        """The key that says what the condition is about."""
        return self._given(SUBJECTS)[0]

    @property
    def path(self) -> str:
        """The path that `arg`, `sum` or `count` reads. Other conditions have none."""
        return str(self._read(self.subject))

    @property
    def operator(self) -> str:
        return self._given(OPERATORS)[0]

    @property
    def operands(self) -> tuple[Any, ...]:
        value = self._read(self.operator)
        return value if isinstance(value, tuple) else (value,)

    def measures(self) -> Iterator["Condition"]:
        """Yield every comparison that reads the arguments. A running sum or a product reads numbers."""
        for condition in self.walk():
            if condition.total or condition.times:
                summed = condition.total or condition
                yield from (Condition(arg=path, gt=Decimal(0)) for path in (summed.sum, summed.times) if path)
            elif condition.subject in MEASURES:
                yield condition

    def walk(self) -> Iterator["Condition"]:
        yield self
        for inner in self.all or self.any or ([self.not_] if self.not_ else []):
            yield from inner.walk()

    def _read(self, key: str) -> Any:
        return getattr(self, _FIELD_OF_KEYWORD.get(key, key))

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if self._read(key) is not None]

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        subjects, operators = self._given(SUBJECTS), self._given(OPERATORS)
        check_times(self.sum, self.times)
        if not subjects:
            raise ValueError(f"a condition needs one of {', '.join(SUBJECTS)}")
        for keys in (subjects, operators):
            if len(keys) > 1:
                raise ValueError(f"`{keys[0]}` and `{keys[1]}` need a condition each: list them under `all`")
        if self.subject not in MEASURES:
            if operators:
                measures = ", ".join(MEASURES)
                raise ValueError(f"`{self.operator}` goes with {measures}, not with `{self.subject}`")
        elif not operators:
            raise ValueError(f"`{self.subject}` needs an operator: one of {', '.join(OPERATORS)}")
        elif self.subject != "arg" and not all(isinstance(operand, Decimal) for operand in self.operands):
            raise ValueError(f"`{self.subject}` is a number, so it can only be compared with numbers")
        return self


Decision = Literal["allow", "ask", "deny"]


class Rule(Section):
    """A rule gives a decision for the calls that it matches.

    A deny wins over an ask, and an ask over an allow.
    """

    name: Name
    """The rule's name in the audit trail."""
    decision: Decision
    """Whether a matching call runs, waits for approval or is denied."""
    description: str | None = Field(default=None, min_length=1, max_length=500)
    """Your words for cards and the audit trail. By default, Sayso makes a sentence from `when`."""
    tool: OneOrMore[ToolName] = ()
    """If given, the rule covers only these tools."""
    effect: OneOrMore[Effect] = ()
    """If given, the rule covers only tools with one of these effects."""
    when: Condition | None = None
    """If given, the rule matches only calls that meet this condition.

    See docs/reference/policy.md#conditions.
    """
    approvers: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """The group to ask, or a list of groups that decide in order.

    By default, the tool's `approvers`, or else the group `default`.
    """

    _no_blanks = field_validator("tool", "effect", "when", mode="before")(_refuse_empty)

    @property
    def totals(self) -> list[Total]:
        """The running totals that its condition uses, in the order written and once each."""
        conditions = self.when.walk() if self.when else ()
        return list(dict.fromkeys(condition.total for condition in conditions if condition.total))

    def covers(self, tool: str, effect: Effect) -> bool:
        return (not self.tool or tool in self.tool) and (not self.effect or effect in self.effect)

    @model_validator(mode="after")
    def _only_asks_have_approvers(self) -> Self:
        if self.approvers and self.decision != "ask":
            raise ValueError("only a rule that asks takes `approvers`; remove it, or write `decision: ask`")
        return self


class Hook(Section):
    """A Python function of yours that checks a question, a call or an answer."""

    name: Name
    """The hook's name in the audit trail."""
    on: HookPoint
    """What the hook checks."""
    python: str
    """The function, as `file.py:function` or `module:function`. It takes a `sayso.HookContext`."""
    tool: OneOrMore[ToolName] = ()
    """If given, a hook on calls sees only these tools."""
    effect: OneOrMore[Effect] = ()
    """If given, a hook on calls sees only tools with one of these effects."""
    timeout: Duration = timedelta(seconds=5)
    """How long the hook may take. A hook that takes longer denies."""

    _no_blanks = field_validator("tool", "effect", mode="before")(_refuse_empty)

    def covers(self, tool: str, effect: Effect) -> bool:
        return (not self.tool or tool in self.tool) and (not self.effect or effect in self.effect)

    @model_validator(mode="after")
    def _only_calls_are_filtered(self) -> Self:
        if (self.tool or self.effect) and self.on != "call":
            raise ValueError("only a hook on calls takes `tool` or `effect`; remove it, or write `on: call`")
        return self
