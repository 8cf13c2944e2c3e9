"""One trial: questions come in batches, and a fault strikes in the middle of each."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.chaos import questions, verdict, watching
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.people import People
from benchmarks.chaos.world import CONTROLLER, running


@dataclass(frozen=True)
class Result:
    evidence: list[verdict.Evidence]
    faults: Counter[str]
    resumed_after: dict[str, list[float]]
    """Seconds, by outage."""
    audit_findings: list[str]
    tallies: dict[str, int]
    crashes: list[str]
    """Lines of Sayso's log about deadlocks, and errors that it did not expect."""


def conduct(
    runs: int,
    faults: int,
    seed: int,
    lease: float,
    without: str | None = None,
    minutes: float = math.inf,
    tell: Callable[[str], None] = print,
    only: str = "",
) -> Result:
    """The seed fixes the questions and the order of the faults. What each fault meets is down to timing."""
    chance = random.Random(seed)
    to_ask, resumed_after = questions.draw(runs, chance), defaultdict(list)
    with running(lease, without) as world, People(world) as people:
        arsenal = Faults(world, people, chance)
        struck, time_is_up_at = Counter[str](), time.monotonic() + minutes * 60
        for number, name in enumerate(arsenal.draw(faults, only)):
            if struck and time.monotonic() > time_is_up_at:
                break
            struck[name] += 1
            watching.wait_for_room(world, people)
            batch = to_ask[len(people.asked) : runs * (number + 1) // faults]
            resumed = ""
            if arsenal.strike(name, partial(_ask, people, batch, chance.uniform(0, 0.3))):
                resumed_after[name].append(watching.seconds_to_resume(world))
                resumed = f", resumed after {resumed_after[name][-1]:.1f} s"
            tell(f"{len(people.asked):>6} asked: {name}{resumed}")
        watching.wait_for_the_end(world, people)
        evidence = verdict.gather(world, people)
        log = world.deployment.log.splitlines()
        clicks = [click for each in evidence for click in each.approvals]
        tallies = {
            "writes made": sum(len(each.writes) for each in evidence),
            "approvals given": len(clicks),
            "  in a second stage": sum(click.by == CONTROLLER for click in clicks),
            "  with a part left out": sum(click.left_out is not None for click in clicks),
            "  with a grant": sum(click.grants > 0 for click in clicks),
            "writes under a grant": sum(len(each.granted) for each in evidence),
            "writes in batches": sum(len(each.writes) for each in evidence if len(each.question.parts) > 1),
            "ticks of schedules": sum(each.question.kind is questions.Kind.ROUNDS for each in evidence),
            "posts in Slack": sum(len(each.posts) for each in evidence),
            "second copies deleted": sum(call.method == "chat.delete" for call in world.slack.calls),
            "model requests spoiled": world.agent.spoiled,
            "ERP requests spoiled": world.erp.spoiled,
            "results fenced out": sum("lease lost" in line for line in log),
            "unknown outcomes": world.deployment.sql(
                "SELECT COUNT(*) AS n FROM events WHERE type = 'outcome_unknown'"
            )[0]["n"],
            "  operator: it happened": people.rulings[True],
            "  operator: it did not": people.rulings[False],
            "put to outside agents": sum(each.question.door is not None for each in evidence),
            **{f"  {name}": number for name, number in people.outsiders.tallies.items()},
            "posts forgotten in restores": sum(len(each.forgotten_posts) for each in evidence),
            "runs cut short": sum(each.was_cut_short for each in evidence),
        }
        crashes = [line for line in log if ('"fault"' in line and '"error"' in line) or "deadlock" in line]
        damage = verdict.audit_findings(world)
    return Result(evidence, struck, dict(resumed_after), damage, tallies, crashes)


def _ask(people: People, batch: list[questions.Question], head_start: float) -> None:
    for question in batch:
        people.ask(question)
    time.sleep(head_start)
