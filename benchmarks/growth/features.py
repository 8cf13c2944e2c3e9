"""The features that are timed. Each sets up a tenant with input of a given size, and yields what users do."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

from benchmarks.console import copy_runs
from benchmarks.fact_import import write_register
from sayso.db.tables import DAY_MS
from tests.fakes.providers import call, calls, say
from tests.fakes.slack import Message, Slack
from tests.integration.console.support import Visitor
from tests.support import files
from tests.support.mcp_door import McpCaller, status_of
from tests.support.outside import CODER
from tests.support.sites import merged
from tests.support.waiting import eventually

_PATIENCE_SECONDS = 150
_BUDGET = {"max_steps": 500, "deadline": "30m", "max_cost": 10_000}
_ROOMY = {"agents": {"helper": {"budget": _BUDGET}}}
_WORDS = ("bearing", "seal", "vibration", "north", "gearbox", "leak", "inspected", "válvula", "shift", "oil")
_TOTAL = {"total": {"sum": "amount", "by": "tenant", "window": "30d"}, "gt": 10**9}
_UNDER_A_TOTAL = [{"name": "ceiling", "decision": "deny", "tool": "order_part", "when": _TOTAL}]


class Action(NamedTuple):
    title: str
    """With `{}` for the usual size."""
    perform: Callable[[], object]
    can_repeat: bool = True
    """False if it changes what it would find, or is a command, which starts afresh and takes long enough."""


def _once(title: str, perform: Callable[[], object]) -> Action:
    return Action(title, perform, can_repeat=False)


@dataclass
class World:
    company: Any
    model: Any
    _slacks: ExitStack = field(default_factory=ExitStack)

    def site(self, **changes: Any) -> Any:
        return self._loaded(self.company.site(**merged(_ROOMY, changes)))

    def slack_site(self, **changes: Any) -> tuple[Any, Any]:
        slack = self._slacks.enter_context(Slack())
        return self._loaded(self.company.slack_site(slack, **merged(_ROOMY, changes))), slack

    def ask(self, site: Any, question: str, *replies: Any, **body: Any) -> Any:
        """Ask over HTTP, and return the finished run."""
        self.model.script(*replies, say("Finished."))
        run = site.post("/v1/runs?wait=30", "supervisor", input=question, **body)
        run = _wait(lambda: run if run["stop_reason"] else _if_finished(site, run))
        _check(run["answer"] == "Finished.", run["answer"])
        return run

    def command(self, *arguments: str, prints: str = "") -> None:
        done = self.company.deployment.sayso(*arguments)
        _check(done.returncode == 0 and prints in done.stdout, f"{done.stdout[-500:]} {done.stderr}")

    def clear(self) -> None:
        for site in self.company.sites:
            _wait(site.drop_work)
        self.company.sites.clear()
        self.company.config = merged(self.company.config, {"slack": None, "limits": None})
        self.model.requests.clear()
        self._slacks.close()

    def _loaded(self, site: Any) -> Any:
        """Return the site once every process has read it, and has found its tools."""
        _wait(lambda: site.request("GET", "/v1/runs").is_success)
        self.ask(site, "Ready?", call("add_note", {"order_id": "1", "text": "Ready?"}))
        return site


def slack_question(world: World, size: int) -> Iterator[Action]:
    _, slack = world.slack_site()
    channels = (slack.add_channel(f"C{number}").id for number in range(100, 1000))

    def ask(messages: int, answer: str) -> None:
        channel, thread = next(channels), slack.new_ts()
        for number in range(messages):
            ts = slack.new_ts() if number else thread
            slack.store(Message(channel, ts, "U03", _sentence(number), thread_ts=thread))
        world.model.script(say(f"{answer}\n\nFinished."))
        slack.mention("U01", "What is still to be done here?", channel, thread_ts=thread)
        _wait(lambda: any("Finished." in each.all_text for each in slack.messages(channel, thread)))

    lines = (f"- **Pump {line}**: {_sentence(line)} See `W-{line}`." for line in range(size))
    yield Action("Slack: a question under a thread of {} messages", partial(ask, size, "Nothing."))
    yield Action("Slack: an answer of {} formatted lines", partial(ask, 1, "\n".join(lines)))


def conversation(world: World, size: int) -> Iterator[Action]:
    site = world.site()
    for number in range(size):
        run = world.ask(site, _sentence(number), call("read_order", {"order_id": f"W{number}"}), thread="a")
    yield Action(
        "Console: the last run of a conversation of {}", _page(site, "supervisor", f"/runs/{run['id']}")
    )
    yield Action("A follow-up after {} questions", partial(world.ask, site, "And now?", thread="a"))


def long_run(world: World, size: int) -> Iterator[Action]:
    site, made = world.site(), []
    notes = [
        call("add_note", {"order_id": f"W{number}", "text": _sentence(number)}) for number in range(size)
    ]
    yield Action("A run of {} writes, with its report", lambda: made.append(world.ask(site, "Note.", *notes)))
    path = f"/runs/{made[-1]['id']}"
    yield Action("Reports: that run over the API", partial(site.get, f"/v1{path}"))
    yield Action("Console: that run's page", _page(site, "operator", path))
    yield Action("Export: that run, from the console", _page(site, "operator", f"{path}/export"))


def outside_session(world: World, size: int) -> Iterator[Action]:
    agent = {"tools": ["read_order", "read_history", "add_note"], "budget": {"max_steps": 10_000}}
    marks = {"add_note": {"args": {"order_id": "order", "text": "text"}}}
    site = world.site(
        **merged(CODER, {"agents": {"coder": agent}, "tools": marks, "known": {"order": ["742"]}})
    )
    caller, numbers = McpCaller(site), count()

    def send(tool: str, **arguments: str) -> None:
        result = caller.call({"name": tool, "arguments": {"order_id": "742", **arguments}})
        _check(status_of(result) == "succeeded", result)

    def write() -> None:
        send("add_note", text=_sentence(next(numbers)))

    read = partial(send, "read_order")
    for number in range(size):
        write() if number % 5 == 0 else read()
    yield Action("/mcp: a read, after {} calls in its session", read)
    yield Action("/mcp: a write, after the same", write)
    site.erp.store("history", [_sentence(number) for number in range(size)])
    yield Action("/mcp: a read that returns {} lines", partial(send, "read_history"))


def attachments(world: World, size: int) -> Iterator[Action]:
    site = world.site()
    rows: list[list[object]] = [["Order", "Opened", "Cost", "Remark"]]
    rows += [
        [f"W-{n}", f"2026-{n % 12 + 1:02}-17", f"R$ {n}.{n % 1000:03},50", _sentence(n)] for n in range(size)
    ]
    csv.writer(table := io.StringIO(), delimiter=";").writerows(rows)

    def attach(name: str, content: bytes) -> None:
        stored = site.request("POST", "/v1/files", files={"file": (name, content)}).json()
        _check(stored["unread"] is None, stored)
        world.ask(site, "What do these cost?", files=[stored["id"]])

    yield Action(
        "Files: a question with a CSV of {} rows", partial(attach, "a.csv", table.getvalue().encode())
    )
    yield Action("Files: the same as a workbook", partial(attach, "a.xlsx", files.workbook(Orders=rows)))
    pages = (_sentence(page) * 20 for page in range(size // 100))
    yield Action(
        "Files: a PDF, with a page for 100 of those rows", partial(attach, "a.pdf", files.pdf(*pages))
    )


def facts(world: World, size: int) -> Iterator[Action]:
    site = world.site(memory={"sources": {"erp-assets": "authoritative", "survey": "reported"}})
    write_register(register := site.erp.folder / "register.csv", size)
    as_operator = "--tenant", site.name, "--person", "operator"
    importing = partial(world.command, "facts", "import", str(register), *as_operator)
    yield _once("Import: {} facts", importing)
    yield _once("Import: the same file again", importing)
    site.deployment.sql("ANALYZE")  # as autovacuum would, within a minute
    yield _once("Export: those facts", partial(world.command, "facts", "export", *as_operator, prints="eq-7"))
    question = "What voltage does the centrifugal pump EQ-7 take?"
    yield Action("Recall: a question among those facts", partial(world.ask, site, question))
    _check("380 V" in world.model.requests[-1].text, "The fact was not recalled.")
    yield Action("Console: a search of those facts", _page(site, "operator", "/facts?q=centrifugal+pump"))


def readings(world: World, size: int) -> Iterator[Action]:
    site = world.site(memory={"sources": {"meter": "authoritative"}})
    rows = (
        f"meter:m-1,reading,{n} kWh,meter,2026-11-{n // 1440 + 1:02} {n // 60 % 24:02}:{n % 60:02}:00\n"
        for n in range(size)
    )
    (log := site.erp.folder / "log.csv").write_text(
        "subject,attribute,value,source,observed_at\n" + "".join(rows)
    )
    options = "--tenant", site.name, "--person", "operator", "--valid-for", "36500d"
    importing = partial(world.command, "facts", "import", str(log), *options)
    yield _once("Import: {} readings of one meter", importing)
    yield Action("Recall: a question about that meter", partial(world.ask, site, "What does meter M-1 read?"))
    _check(f"{size - 1} kWh" in world.model.requests[-1].text, "The latest reading was not recalled.")


def batch(world: World, size: int) -> Iterator[Action]:
    world.company.change(limits={"calls_per_step": 200})
    site, slack = world.slack_site(tools={"order_part": {"total": {"sum": "amount", "money": "EUR"}}})
    parts = (call("order_part", {"order_id": "742", "part_id": f"P-{number}"}) for number in range(size))
    world.model.script(calls(*parts), say("Finished."))

    def propose() -> None:
        thread = slack.mention("U01", "Order the parts for 742.").ts
        _wait(lambda: slack.messages("C02") and slack.messages("C01", thread))
        _settle(site)

    def approve() -> None:
        site.post("/v1/approvals/decisions", "buyer", items=votes, confirmed=True)
        _wait(lambda: any("Finished." in each.all_text for each in slack.messages("C01")))
        _settle(site)

    yield _once("Batches: {} purchases in one step, up to their card in Slack", propose)
    pending = site.approvals(status="pending", limit=200)
    votes = [{"id": each["id"], "digest": each["digest"], "verdict": "approve"} for each in pending]
    yield Action("Console: those purchases on one page", _page(site, "buyer", "/approvals/together"))
    yield _once("Batches: approving them, up to the answer", approve)
    _check(len(site.erp.requests("order_part")) == size, "Some purchases were not made.")


def history(world: World, size: int) -> Iterator[Action]:
    site = world.site(rules=[*_UNDER_A_TOTAL, {"name": "notes", "decision": "allow", "effect": "write"}])
    _fill_history(site, size)
    one_tenant, candidate = ("--tenant", site.name), site.erp.folder / "candidate.yaml"
    small = {"name": "small", "decision": "allow", "when": {"arg": "amount", "lte": 500}}
    changed = merged(site.config, {"rules": [*site.config["rules"], small]})
    candidate.write_text(json.dumps(world.company.config | {"tenants": {site.name: changed}}))
    replay = partial(world.command, "policy", "replay", str(candidate), *one_tenant, prints="order_part")
    yield _once("Replay: {} runs, half of them purchases under a running total", replay)
    yield _once(
        "Replay: suggesting rules from those runs", partial(world.command, "policy", "suggest", *one_tenant)
    )
    yield Action("Reports: escalations in those runs", partial(site.get, "/v1/reports/escalations"))
    yield Action("Console: the list of those runs", _page(site, "operator", "/runs"))
    export = partial(world.command, "audit", "export", *one_tenant, prints="call_proposed")
    yield _once("Export: the trail of those runs", export)
    yield Action("A purchase under that total", partial(_purchase, site))


def start_up(world: World, size: int) -> Iterator[Action]:
    names = [f"tool_{number}" for number in range(size)]
    functions = (f'def {name}(order_id: str, amount: int = 1) -> str:\n    """Do it."""\n' for name in names)
    (code := world.company.deployment.folder / f"tools_{size}.py").write_text("\n".join(functions))
    site = world.site(
        sources={"many": {"python": str(code)}},
        tools={name: {"source": "many", "effect": "write"} for name in names},
        people={f"user-{name}": {"roles": ["maintenance"]} for name in names},
        agents={"helper": {"tools": ["add_note", *names]}},
        rules=[
            {"name": "notes", "decision": "allow", "tool": "add_note"},
            *({"name": n, "decision": "allow", "tool": n, "when": {"arg": "amount", "lt": 9}} for n in names),
        ],
    )

    def start() -> None:
        site.deployment.start()
        world.ask(site, "Ready?")

    yield _once(
        "Start-up: `sayso check`, with {} each of tools, rules and people", partial(world.command, "check")
    )
    site.deployment.kill()
    yield _once("Start-up: a server and a worker with those, up to an answer", start)


FEATURES: dict[str, tuple[int, Callable[[World, int], Iterator[Action]]]] = {
    "slack": (30, slack_question),
    "conversation": (5, conversation),
    "long_run": (10, long_run),
    "mcp": (50, outside_session),
    "files": (2000, attachments),
    "facts": (2000, facts),
    "readings": (500, readings),
    "batches": (6, batch),
    "history": (500, history),
    "start_up": (30, start_up),
}
"""By name: the usual size, and the function that yields the actions for a size."""


def _fill_history(site: Any, runs: int) -> None:
    """Copy a real read and a real purchase over twenty days, and wait until the copies are sealed."""
    originals = [site.ask("Why is order 1 still open?")["id"], _purchase(site)]
    site.wait_until_idle()
    with site.deployment.ledger.engine.begin() as connection:
        copy_runs(connection, originals, math.ceil(runs / 2), 20 * DAY_MS)
        connection.execute(
            sa.text("UPDATE runs SET unsealed = TRUE WHERE id LIKE ANY(:copies)"),
            {"copies": [f"{each}\\_%" for each in originals]},
        )
    site.deployment.sql("ANALYZE")
    _wait(lambda: not site.deployment.sql("SELECT 1 FROM runs WHERE unsealed LIMIT 1"))


def _purchase(site: Any) -> str:
    run = site.start("Order the part for 4")
    site.decide(site.pending()[0], confirmed=True)
    return str(_wait(lambda: _if_finished(site, run))["id"])


def _page(site: Any, person: str, path: str) -> Callable[[], object]:
    visitor = Visitor(site, person)
    return lambda: visitor.get(path).raise_for_status()


def _settle(site: Any) -> None:
    """Wait for the jobs that follow, such as a card's last edit, but not for timers."""
    soon = "SELECT 1 FROM work, clock WHERE tenant = :t AND (holder IS NOT NULL OR due_at < now + 5000)"
    _wait(lambda: not site.deployment.sql(soon, t=site.name))


def _if_finished(site: Any, run: Any) -> Any:
    latest = site.get(f"/v1/runs/{run['id']}", wait=30)
    return latest if latest["stop_reason"] else None


def _sentence(number: int) -> str:
    return " ".join(_WORDS[(number + place * place) % len(_WORDS)] for place in range(9)) + f" {number}."


def _wait(probe: Callable[[], Any]) -> Any:
    return eventually(probe, timeout=_PATIENCE_SECONDS)


def _check(condition: bool, problem: object) -> None:
    if not condition:
        raise RuntimeError(f"The feature did not work: {problem}")
