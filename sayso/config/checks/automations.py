"""Checks that each schedule and trigger has someone to run as, and something to answer it; and webhooks."""

from collections.abc import Iterator

from sayso.config.model import Limits
from sayso.config.nodes import Node, check_names, check_url
from sayso.config.problems import Problem
from sayso.jsondata import byte_size


def check_automations(tenant: Node, limits: Node) -> Iterator[Problem]:
    yield from _check_webhooks(tenant["webhooks"])
    given = limits["question_bytes"].value
    most = given if isinstance(given, int) else Limits().question_bytes
    for entry in (*tenant["schedules"].entries.values(), *tenant["triggers"].entries.values()):
        yield from check_names(entry["person"], tenant["people"], "person")
        yield from check_names(entry["agent"], tenant["agents"], "agent")
        yield from check_names(entry["workflow"], tenant["workflows"], "workflow")
        if entry["agent"].given and entry["workflow"].given:
            yield entry.problem("this has both `agent` and `workflow`", "Keep one of them.")
        if (text := entry["input"].text) is not None and not (text.strip() and byte_size(text) <= most):
            fix = f"Write a question of up to {most} bytes."
            yield entry["input"].problem("this is empty, or too long", fix)
        # Sayso takes a direct message to be the asker's own, and sends private answers there.
        if (entry["channel"].text or "").startswith(("D", "U", "W")):
            what = "this is the id of a person or of their direct messages, not a channel"
            yield entry["channel"].problem(what, "Write a channel's id, like C09.")
        if entry["channel"].given and not tenant["slack"].given:
            what = "the answer goes to a channel, but this tenant has no Slack"
            yield entry["channel"].problem(what, "Add `slack` to the tenant, or remove `channel`.")


def _check_webhooks(webhooks: Node) -> Iterator[Problem]:
    urls: set[str] = set()
    for webhook in webhooks.items:
        yield from check_url(webhook["url"])
        if (url := webhook["url"].text) in urls:
            yield webhook["url"].problem("another webhook has this URL", "Keep one, with the events of both.")
        elif url:
            urls.add(url)
