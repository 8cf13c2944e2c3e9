"""Judges by what the ERP, the model and Slack recorded. Of Sayso it asks only what it told each asker."""

import html
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from benchmarks.chaos.erp import WRITES, Request
from benchmarks.chaos.people import People
from benchmarks.chaos.questions import Kind, Question
from benchmarks.chaos.world import MAX_COST, MAX_STEPS, World

COUNTS = ("lost", "duplicate_writes", "unapproved_writes", "over_budget", "duplicate_posts")
_OPENING_LENGTH = 30
_MOST_EXAMPLES = 20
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
    approvals: list[tuple[float, str]]
    billed: int
    posts: list[Any]

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.acted and request.tool in WRITES]

    @property
    def answers_posted(self) -> int:
        openings = tuple(
            run["answer"].partition("\n")[0][:_OPENING_LENGTH] for run in self.runs if run["answer"]
        )
        return sum(html.unescape(post.text).startswith(openings) for post in self.posts)

    @property
    def lost(self) -> bool:
        """It has no one answer, the answer never arrived, or the ERP's log contradicts it."""
        if len(self.runs) != 1 or not (answer := self.runs[0]["answer"]):
            return True
        if self.question.channel and not self.answers_posted:
            return True
        return bool(answer.endswith("is unchanged." if self.writes else "is updated."))

    @property
    def duplicate_writes(self) -> int:
        return max(len(self.writes) - 1, 0)

    @property
    def unapproved_writes(self) -> int:
        """A purchase needs an earlier click, on a card that showed its arguments."""
        return sum(
            not any(
                at < write.at and all(value in card for value in write.arguments.values())
                for at, card in self.approvals
            )
            for write in self.requests
            if write.tool == "order_part"
        )

    @property
    def over_budget(self) -> bool:
        """Each step here makes one call, and no two steps the same read."""
        made = {
            json.dumps([each.tool, each.arguments]) for each in self.requests if each.tool != "find_purchase"
        }
        return len(made) > MAX_STEPS or self.billed > MAX_COST * 1_000_000

    @property
    def duplicate_posts(self) -> int:
        marks = {post.metadata["event_payload"]["id"] for post in self.posts}
        # Every retry of an outside agent's write must join the first, and so share its card.
        second_cards = len(self.posts) - 1 if self.question.door else 0
        return max(len(self.posts) - len(marks), self.answers_posted - 1, second_cards, 0)

    @property
    def was_cut_short(self) -> bool:
        right = _RIGHT_ENDINGS.get(self.question.kind, ("accepted",))
        return any(run["stop_reason"] not in right for run in self.runs)


def gather(world: World, people: People) -> list[Evidence]:
    runs, posts = defaultdict(list), defaultdict(list)
    for run in _all_runs(world):
        runs[run["input"]].append(run)
    for question in people.asked:
        if ending := people.outsiders.endings.get(question.order):
            runs[question.text].append(ending)
    with world.slack.lock:
        for message in world.slack.history.values():
            if message.user == world.slack.bot_user_id and (question := people.subject_of(message)):
                posts[question.order].append(message)
    return [
        Evidence(
            question,
            runs[question.text],
            world.erp.log[question.order],
            list(people.approvals[question.order].values()),
            world.agent.billed[question.order],
            posts[question.order],
        )
        for question in people.asked
    ]


def count(evidence: list[Evidence]) -> dict[str, int]:
    return {name: sum(getattr(each, name) for each in evidence) for name in COUNTS}


def examples(evidence: list[Evidence]) -> list[str]:
    """Some of the questions that went wrong in each way, with what their askers were told."""
    return [
        f"{name}: {each.question.text}: {[run['answer'] for run in each.runs]}"
        for name in (*COUNTS, "was_cut_short")
        for each in [each for each in evidence if getattr(each, name)][:_MOST_EXAMPLES]
    ]


def endings(evidence: list[Evidence]) -> Counter[str]:
    return Counter(run["stop_reason"] or "unfinished" for each in evidence for run in each.runs)


def trail_verifies(world: World) -> bool:
    """By the operator's own commands. The export seals what is waiting, so that every run is covered."""
    runs = len(_all_runs(world))
    world.deployment.sayso("audit", "export", "--seal-only")
    report = json.loads(world.deployment.sayso("audit", "verify", "--json").stdout)
    return bool(report["intact"]) and sum(tenant["runs"] for tenant in report["tenants"]) == runs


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
