"""What a run costs PostgreSQL, in statements and commits: `python -m benchmarks.statements`.

Statements come from the server's own log, so batching in a driver does not lower them. Commits are the
transactions that wrote, counted by the transaction ids used. An idle system's share is taken off both.
"""

import argparse
import csv
import io
import itertools
import json
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import psycopg

from benchmarks.throughput.ours import SPLIT_WORKERS, running_sayso
from tests.fakes.providers import Provider, call, say
from tests.fakes.slack import Slack
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries
from tests.support.sites import Company
from tests.support.waiting import eventually

_SERVER_SETTINGS = {
    "log_statement": "all",
    "logging_collector": "on",
    "log_destination": "csvlog",
    "log_rotation_size": "0",
    "log_rotation_age": "0",
    "log_parameter_max_length": "0",
    "autovacuum": "off",  # its ANALYZE uses transaction ids
}
_MESSAGE_COLUMN = 13
_STATEMENT = re.compile(r"(?:statement|execute [^:]+): (.*)", re.DOTALL)
# A transaction that only read may end with ROLLBACK in place of COMMIT.
_BEGIN_OR_END = re.compile(r"BEGIN\b.*|COMMIT|ROLLBACK", re.IGNORECASE)
_WARM_UP_RUNS = 2
_SHOWN_CHARACTERS = 200
_WORKFLOW = """
def buy(run, order_id: str) -> str:
    return "Ordered as " + run.call("order_part", order_id=order_id, part_id="P-17")["purchase"]
"""
_BUSY = (
    "SELECT 1 FROM work WHERE holder IS NOT NULL OR task = 'sayso.deliver' "
    "OR due_at <= (SELECT now FROM clock)"
)


class Database:
    """The benchmark's own connection. Its statements are not logged, and it never writes."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection

    def value(self, query: str, *parameters: object) -> Any:
        return self._connection.execute(query, parameters).fetchall()[0][0]

    def wait_until_none(self, query: str) -> None:
        eventually(lambda: not self.value(f"SELECT EXISTS ({query})"), f"no rows from: {query}")

    def wait_for_runs(self) -> None:
        self.wait_until_none("SELECT 1 FROM runs WHERE finished_at IS NULL")

    def wait_until_idle(self) -> None:
        self.wait_until_none(f"{_BUSY} UNION SELECT 1 FROM runs WHERE unsealed")

    def usage(self, action: Callable[[], None]) -> tuple[Counter[str], int]:
        """Return the statements that the server logged during the action, and the number of commits."""
        log_size = "SELECT size FROM pg_stat_file(pg_current_logfile('csvlog'))"
        next_transaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
        start, first_transaction = self.value(log_size), self.value(next_transaction)
        action()
        commits = self.value(next_transaction) - first_transaction
        log = self.value(
            "SELECT pg_read_file(pg_current_logfile('csvlog'), %s, %s)", start, self.value(log_size) - start
        )
        return Counter(_statements_in(log)), commits


Journey = tuple[Database, Callable[[], None]]
"""A started system's database, and a function that takes one run from its question to its end."""


@dataclass(frozen=True)
class Measure:
    title: str
    unit: Literal["statements", "commits"]
    target: int
    runs: int
    start: Callable[[Postgres], AbstractContextManager[Journey]]


@contextmanager
def scripted(workers: Sequence[list[str]], postgres: Postgres) -> Iterator[Journey]:
    """Three scripted turns and two reads: the run that `benchmarks.throughput` times."""
    with running_sayso(postgres, workers=workers) as sayso, _watching(sayso.deployment) as database:

        def run() -> None:
            sayso.submit(1)
            database.wait_for_runs()

        yield database, run


@contextmanager
def over_http(postgres: Postgres) -> Iterator[Journey]:
    """The same turns from a model's SDK, asked over HTTP, with a recalled fact."""
    with Provider() as model, _company(postgres, model) as company:
        site = company.site(memory={"sources": {"erp": "authoritative"}})
        fact = {"subject": "equipment:eq-19", "attribute": "voltage", "value": "380 V"}

        def run() -> None:
            model.script(*(call("read_order", {"order_id": order}) for order in "12"), say("Done."))
            site.start("How are orders 1 and 2, on EQ-19?")
            database.wait_for_runs()
            assert fact["value"] in model.requests[-1].text, "The fact was not recalled."

        with company.deployment, _watching(company.deployment) as database:
            site.post("/v1/facts", **fact, source={"system": "erp"})
            yield database, run


@contextmanager
def slack_purchase(postgres: Postgres, agent: bool = False) -> Iterator[Journey]:
    """A mention, a purchase with its card, a click, the card's last edit and the answer."""
    with Provider() as model, Slack() as slack, _company(postgres, model) as company:
        (company.deployment.folder / "buying.py").write_text(_WORKFLOW)
        company.slack_site(slack, workflows={"order-part": {"python": "buying.py:buy"}})
        company.change(slack={"agent": agent})
        orders = itertools.count(1)

        def run() -> None:
            order = next(orders)
            question = slack.mention("U01", f"order the part for {order}")
            (card,) = eventually(lambda: slack.messages("C02")[order - 1 :], "the card")
            database.wait_until_idle()  # a person is slower than any message
            slack.click("U02", card, "approve")
            eventually(lambda: "It was carried out." in card.all_text, "the card's last edit")
            eventually(
                lambda: any("Ordered as" in reply.all_text for reply in slack.messages("C01", question.ts)),
                "the answer",
            )
            database.wait_until_idle()

        with company.deployment, _watching(company.deployment) as database:
            yield database, run


MEASURES = {
    "one_worker": Measure(
        "Three scripted turns and two reads, on one worker",
        "statements",
        10,
        200,
        partial(scripted, [["worker"]]),
    ),
    "split_workers": Measure(
        "The same, on separate step and tool workers", "statements", 16, 200, partial(scripted, SPLIT_WORKERS)
    ),
    "http": Measure(
        "The same over HTTP, with a model's SDK, recall and sealing", "statements", 20, 200, over_http
    ),
    "slack": Measure("A Slack question with one approved purchase", "commits", 25, 8, slack_purchase),
    "slack_agent": Measure(
        "The same on Slack's agent surface", "commits", 25, 8, partial(slack_purchase, agent=True)
    ),
}


def count(journey: Journey, runs: int) -> tuple[dict[str, float], float]:
    """Return how often one run sends each statement, and its commits, less an idle system's."""
    database, run = journey

    def run_many(times: int) -> None:
        for _ in range(times):
            run()
        database.wait_until_idle()

    run_many(_WARM_UP_RUNS)
    began = time.monotonic()
    statements, commits = database.usage(partial(run_many, runs))
    idle_statements, idle_commits = database.usage(partial(time.sleep, time.monotonic() - began))
    accepted = database.value("SELECT count(*) FROM runs WHERE stop_reason = 'accepted'")
    assert accepted == _WARM_UP_RUNS + runs, "Some runs did not end well."
    statements -= idle_statements  # never below zero, as work that the runs left may fall in the idle time
    return {text: times / runs for text, times in statements.most_common()}, (commits - idle_commits) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=MEASURES, default=list(MEASURES), help="count only these"
    )
    parser.add_argument("--runs", type=int, help="for each measure, in place of its own number")
    parser.add_argument(
        "--show", action="store_true", help="list a run's statements, the most frequent first"
    )
    options = parser.parse_args()
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    figures, missed = {}, []
    with Postgres() as postgres:
        _log_statements(postgres)
        for name in options.only:
            measure = MEASURES[name]
            with measure.start(postgres) as journey:
                statements, commits = count(journey, options.runs or measure.runs)
            figures[name] = {"statements": round(sum(statements.values()), 1), "commits": round(commits, 1)}
            # Background work leaves a fraction, so the nearest whole number is held to the target.
            if figures[name][measure.unit] > measure.target:
                missed.append(name)
            print(
                f"{measure.title}: {figures[name][measure.unit]} {measure.unit}. "
                f"The target is {measure.target}: {'missed' if name in missed else 'met'}.",
                flush=True,
            )
            if options.show:
                for text, times in statements.items():
                    if times >= 0.01:
                        print(f"{times:8.2f}  {text[:_SHOWN_CHARACTERS]}")
    print(json.dumps({**figures, "missed": missed}))
    sys.exit(1 if missed else 0)


def _log_statements(postgres: Postgres) -> None:
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        for name, value in _SERVER_SETTINGS.items():
            connection.execute(f"ALTER SYSTEM SET {name} = '{value}'")
    postgres.restart(clean=True)


def _statements_in(log: str) -> Iterator[str]:
    for row in csv.reader(io.StringIO(log)):
        if len(row) > _MESSAGE_COLUMN and (logged := _STATEMENT.match(row[_MESSAGE_COLUMN])):
            for part in logged[1].split(";"):  # one message may hold several
                if (text := " ".join(part.split())) and not _BEGIN_OR_END.fullmatch(text):
                    yield text


@contextmanager
def _watching(deployment: Any) -> Iterator[Database]:
    url = deployment.variables["database_url"]
    with psycopg.connect(url, autocommit=True, options="-c log_statement=none") as connection:
        yield Database(connection)


@contextmanager
def _company(postgres: Postgres, model: Any) -> Iterator[Any]:
    """Set up `sayso serve` and one worker for both queues. Entering the company's deployment starts them."""
    with tempfile.TemporaryDirectory(prefix="sayso-statements-") as folder, Redis() as redis:
        deployment = Deployment(Path(folder), postgres, redis)
        deployment.commands = {"web": deployment.commands["web"], "worker": ["worker"]}
        yield Company(deployment, Path(folder), model)


if __name__ == "__main__":
    main()
