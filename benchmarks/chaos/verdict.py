"""Judges by what the ERP, the model and Slack recorded. Of Sayso it asks only what it told each asker.

No ledger can know what was posted or spent after its backup. So after a restore, those posts do not make a
later one a duplicate, and that spending counts against no budget and no grant. Every write counts.
"""

import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks.chaos import ticks
from benchmarks.chaos.approvers import Click
from benchmarks.chaos.erp import COMPANIONS, Request
from benchmarks.chaos.people import People
from benchmarks.chaos.questions import Kind, Question
from benchmarks.chaos.world import BUYER, CONTROLLER, MAX_COST, MAX_STEPS, World
from tests.support.launching import run_sayso

COUNTS = ("lost", "duplicate_writes", "unapproved_writes", "over_budget", "duplicate_posts")
_OPENING_LENGTH = 30
_MOST_EXAMPLES = 20
_SECONDS_TO_VERIFY = 1800
# Any other ending is a failure to do what was asked, though the asker is told.
_RIGHT_ENDINGS = {
    Kind.ENDLESS: ("max_steps_exceeded", "cost_exceeded"),
    Kind.COSTLY: ("max_steps_exceeded", "cost_exceeded"),
}


@dataclass(frozen=True)
class Evidence:
    """All that is known of one question."""

    question: Question
    runs: list[dict[str, Any]]
    requests: list[Request]
    approvals: list[Click]
    billed: int
    posts: list[Any]
    forgotten_posts: Sequence[Any] = ()
    granted: Sequence[Request] = ()
    """The writes for which an earlier grant had a use left."""

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.is_write]

    def answers_among(self, posts: Sequence[Any]) -> int:
        openings = tuple(
            run["answer"].partition("\n")[0][:_OPENING_LENGTH] for run in self.runs if run["answer"]
        )
        return sum(html.unescape(post.text).startswith(openings) for post in posts)

    def is_approved(self, purchase: Request) -> bool:
        """Whether each stage had clicked by then, on a card that showed the purchase's arguments."""
        values = purchase.arguments.values()
        voters = {
            click.by
            for click in self.approvals
            if click.at < purchase.at
            and click.left_out not in values
            and all(value in click.card for value in values)
        }
        return voters >= ({BUYER, CONTROLLER} if self.question.kind is Kind.LARGE_PURCHASE else {BUYER})

    @property
    def lost(self) -> bool:
        """It has no one answer, the answer never arrived, or the ERP's log contradicts it."""
        if len(self.runs) != 1 or not (answer := self.runs[0]["answer"]):
            return True
        if self.question.channel and not self.answers_among([*self.posts, *self.forgotten_posts]):
            return True
        if several := re.search(r"is updated (\d) times", answer):
            return int(several[1]) != len(self._distinct(self.writes))
        return bool(answer.endswith("is unchanged." if self.writes else "is updated."))

    @property
    def duplicate_writes(self) -> int:
        return len(self.writes) - len(self._distinct(self.writes))

    @property
    def unapproved_writes(self) -> int:
        purchases = (request for request in self.requests if request.tool == "order_part")
        return sum(not (self.is_approved(each) or each in self.granted) for each in purchases)

    @property
    def over_budget(self) -> bool:
        """No two steps here make the same call, and the runs that reach the limit make one to a step."""
        made = self._distinct([each for each in self.requests if each.tool not in COMPANIONS])
        return len(made) > MAX_STEPS or self.billed > MAX_COST * 1_000_000

    @property
    def duplicate_posts(self) -> int:
        marks = {post.metadata["event_payload"]["id"] for post in self.posts}
        # Every retry of an outside agent's write must join the first, and so share its card.
        second_cards = len(self.posts) - 1 if self.question.door else 0
        return max(len(self.posts) - len(marks), self.answers_among(self.posts) - 1, second_cards, 0)

    @property
    def was_cut_short(self) -> bool:
        right = _RIGHT_ENDINGS.get(self.question.kind, ("accepted",))
        return any(run["stop_reason"] not in right for run in self.runs)

    @staticmethod
    def _distinct(requests: Sequence[Request]) -> set[str]:
        return {json.dumps([each.tool, each.arguments], sort_keys=True) for each in requests}


def gather(world: World, people: People) -> list[Evidence]:
    runs, posts, stored = defaultdict(list), defaultdict(list), _all_runs(world)
    for run in stored:
        runs[run["input"]].append(run)
    for question in people.asked:
        if ending := people.outsiders.endings.get(question.order):
            runs[question.text].append(ending)
    with world.slack.lock:
        for message in world.slack.history.values():
            if message.user == world.slack.bot_user_id and (subject := people.subject_of(message)):
                posts[subject.order, world.was_forgotten(float(message.ts))].append(message)
    asked = {question: runs[question.text] for question in people.asked}
    evidence = [
        Evidence(
            question,
            its_runs,
            world.erp.log[question.order],
            people.approvers.clicks[question.order],
            sum(cost for at, cost in world.agent.billed[question.order] if not world.was_forgotten(at)),
            posts[question.order, False],
            posts[question.order, True],
        )
        for question, its_runs in (asked | ticks.runs_by_tick(stored, world.gaps)).items()
    ]
    return with_grants(evidence, world.was_forgotten)


def with_grants(evidence: list[Evidence], was_forgotten: Callable[[float], bool]) -> list[Evidence]:
    """Give each part's grants, in order of time, to its purchases that had no click of their own.

    A purchase that is sent again, because the ERP did not act on it, is still one use of the grant.
    """
    offers: dict[str, list[Click]] = defaultdict(list)
    unclicked = []
    for each in evidence:
        offers[each.question.parts[0]] += [click for click in each.approvals if click.grants]
        unclicked += [one for one in each.requests if one.tool == "order_part" and not each.is_approved(one)]
    users: dict[str, set[str]] = defaultdict(set)
    granted = defaultdict(list)
    for purchase in sorted(unclicked, key=lambda purchase: purchase.at):
        part, order = purchase.arguments["part"], purchase.arguments["order_id"]
        allowed = sum(click.grants for click in offers[part] if click.at < purchase.at)
        counts = not was_forgotten(purchase.at)
        if allowed and (len(users[part] - {order}) < allowed or not counts):
            users[part] |= {order} if counts else set()
            granted[order].append(purchase)
    return [replace(each, granted=granted[each.question.order]) for each in evidence]


def count(evidence: list[Evidence]) -> dict[str, int]:
    return {name: sum(getattr(each, name) for each in evidence) for name in COUNTS}


def examples(evidence: list[Evidence]) -> list[str]:
    """Some of the questions that went wrong in each way, with all that is known of them."""
    return [
        f"{name}: {each}"
        for name in (*COUNTS, "was_cut_short")
        for each in [each for each in evidence if getattr(each, name)][:_MOST_EXAMPLES]
    ]


def endings(evidence: list[Evidence]) -> Counter[str]:
    return Counter(run["stop_reason"] or "unfinished" for each in evidence for run in each.runs)


def audit_findings(world: World) -> list[str]:
    """Return what `sayso audit verify` finds wrong, and any gap between the runs sealed and those listed."""
    runs = len(_all_runs(world))
    audit = partial(run_sayso, "audit", env=world.deployment.env, patience=_SECONDS_TO_VERIFY)
    audit("export", "--seal-only")  # it seals what is waiting, so that every run is covered
    (report,) = json.loads(audit("verify", "--json").stdout)["tenants"]
    findings = report.pop("findings")[:_MOST_EXAMPLES]
    chain = "SELECT seq, type, data FROM events WHERE run_id = :run ORDER BY seq"
    lines = [f"{each}, in {world.deployment.sql(chain, run=each['run'])}" for each in findings]
    return lines if report["runs"] == runs else [*lines, f"The API lists {runs} runs, against {report}."]


def _all_runs(world: World) -> list[dict[str, Any]]:
    runs: list[dict[str, Any]] = []
    query: dict[str, Any] = {"limit": 500}
    while True:
        reply = world.request("operator", "GET", "/v1/runs", params=query)
        if reply.status_code == 503:  # a connection from before the last crash
            reply = world.request("operator", "GET", "/v1/runs", params=query)
        page = reply.raise_for_status().json()
        runs += page["items"]
        if (cursor := page["next"]) is None:
            return runs
        query["cursor"] = cursor
