"""Schedules and triggers, which start runs that nobody types. Together they are called automations."""

from datetime import tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from sayso.config.values import Deferred, Name, Section
from sayso.paths import PLACEHOLDER, ValuePath, split_path
from sayso.times import instant, moment

_CRON_FIELDS = 5


def next_tick(cron: str, zone: tzinfo, after: int) -> int:
    """Return the first tick that is later than a time. Raises StopIteration if there is none in 50 years."""
    ticks = map(instant, CronSim(cron, moment(after).astimezone(zone)))
    # In the hour that repeats when summer time ends, the library also offers ticks of its first pass.
    return next(tick for tick in ticks if tick > after)


def _checked_cron(cron: str) -> str:
    advice = "Write minute, hour, day of the month, month and day of the week, like `0 7 * * 1-5`"
    if len(cron.split()) != _CRON_FIELDS:
        raise ValueError(f"a cron expression has five fields. {advice}")
    try:
        next_tick(cron, ZoneInfo("UTC"), 0)
    except CronSimError as error:
        raise ValueError(f"this cron expression has a {str(error).lower()}. {advice}") from None
    except StopIteration:
        raise ValueError("this cron expression names a day that never comes. Correct it") from None
    return cron


def _checked_placeholders(text: str) -> str:
    for path in PLACEHOLDER.findall(text):
        split_path(path)
    if set("{}") & set(PLACEHOLDER.sub("", text)):
        raise ValueError("a brace has no partner. Put each path between one pair, like `{order.id}`")
    return text


def _parse_zone(name: object) -> ZoneInfo:
    try:
        return name if isinstance(name, ZoneInfo) else ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise ValueError("there is no such time zone. Write its IANA name, like America/Sao_Paulo") from None


TimeZone = Annotated[ZoneInfo, BeforeValidator(_parse_zone), WithJsonSchema({"type": "string"})]


class Automation(Section):
    person: Name
    """The person in whose name the question is asked. Their roles, and all rules and budgets, apply."""
    input: str
    """The question. It counts as typed by `person`."""
    agent: Name | None = None
    """The agent that takes the question. Give at most one of `agent` and `workflow`."""
    workflow: Name | None = None
    """The workflow that takes the question."""
    channel: str | None = Field(default=None, min_length=1)
    """The id of the Slack channel in which the answer is posted."""


class Schedule(Automation):
    """A question that is asked at set times."""

    cron: Annotated[str, AfterValidator(_checked_cron)]
    """When to ask: a cron expression of five fields, such as `0 7 * * 1-5`, in the tenant's `timezone`."""


class Trigger(Automation):
    """A question that is asked when another system sends an event."""

    input: Annotated[str, AfterValidator(_checked_placeholders)]
    """The question.

    Braces hold paths into the event's payload, as in `{order.id}`. Those values are untrusted.
    """
    secret: Deferred = Field(min_length=1)
    """The secret that the sender gives as a bearer token, or signs with."""
    key: ValuePath | None = None
    """The path of the event's id in the payload. An event that repeats an id gets the same run."""
