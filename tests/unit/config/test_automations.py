"""Ticks across changes of summer time, and the mistakes in a schedule or a trigger that are found at load."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sayso.config.automations import next_tick
from sayso.times import instant, local_time, moment

BERLIN = ZoneInfo("Europe/Berlin")
ASKS = {"person": "robot", "input": "List the overdue orders"}


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2030-03-30T00:00Z", ["30 02:30 CET", "31 03:00 CEST", "01 02:30 CEST"]),
        ("30 2 * * *", "2030-10-26T00:00Z", ["26 02:30 CEST", "27 02:30 CEST", "28 02:30 CET"]),
        ("30 * * * *", "2030-10-27T00:00Z", ["27 02:30 CEST", "27 02:30 CET", "27 03:30 CET"]),
        ("30 * * * *", "2030-03-31T00:00Z", ["31 01:30 CET", "31 03:30 CEST", "31 04:30 CEST"]),
        # A worker that comes back in the repeated hour must not be given that night's tick again.
        ("30 2 * * *", "2030-10-27T01:10Z", ["28 02:30 CET"]),
    ],
)
def test_a_change_of_summer_time_neither_loses_nor_repeats_a_tick(cron, start, expected):
    at = instant(datetime.fromisoformat(start))
    for tick in expected:
        at = next_tick(cron, BERLIN, at)
        assert local_time(moment(at), BERLIN, "%d %H:%M") == tick


def site(**tenant):
    return json.dumps({"version": 1, "tenants": {"north": {"people": {"robot": {}}, **tenant}}})


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("schedules", {"cron": "* * * * * *"}, "has five fields"),
        ("schedules", {"cron": "0 25 * * *"}, "has a bad hour"),
        ("schedules", {"cron": "0 0 30 2 *"}, "has a bad day-of-month"),
        ("schedules", {"person": "robto"}, "Did you mean 'robot'?"),
        ("schedules", {"agent": "clerk"}, "no agent named 'clerk'"),
        ("schedules", {"agent": "a", "workflow": "b"}, "both `agent` and `workflow`"),
        ("schedules", {"channel": "C09"}, "this tenant has no Slack"),
        ("schedules", {"channel": "U02"}, "not a channel"),
        ("schedules", {"input": " "}, "empty, or too long"),
        ("triggers", {"workflow": "status"}, "no workflow named 'status'"),
        ("triggers", {"input": "Order {order.id"}, "a brace has no partner"),
        ("triggers", {"input": "Order {items[0]}"}, "stands alone between dots"),
        ("triggers", {"secret": ""}, "at least 1 character"),
    ],
)
def test_a_mistake_is_named_at_load(refusal, section, change, message):
    own = {"cron": "0 7 * * *"} if section == "schedules" else {"secret": "${NOT_SET_HERE}"}
    assert message in "\n".join(refusal(site(**{section: {"one": ASKS | own | change}})))


@pytest.mark.parametrize("zone", ["Sao Paulo", "America", "../etc/passwd", ""])
def test_an_unknown_time_zone_is_refused(refusal, zone):
    assert "no such time zone" in refusal(site(timezone=zone))[0]


def test_a_worker_needs_no_triggers_secret(load):
    config = load(site(triggers={"alert": ASKS | {"secret": "${NOT_SET_HERE}"}}))
    assert config.tenants["north"].triggers["alert"].secret == "${NOT_SET_HERE}"
