"""The real tasks on a real ledger, done one at a time on the test's thread, under a clock that stands still.

So a test can choose the very commit at which a worker dies or freezes, and what others do meanwhile.
"""

import itertools
from contextlib import suppress

from sayso.db import calls, runs
from sayso.db.outbox import Address
from sayso.errors import Conflict
from sayso.models import CallStatus, Task, WakeUp
from sayso_approvals.service import Decision, decide
from sayso_orchestrator.runs.start import Question, start_run
from sayso_workers.routes import Resolution, resolve_call
from tests.fakes.providers import call, say
from tests.fakes.slack import Message
from tests.support.chains import first_break

LEASE_MS = 15_000
_MOST_ROUNDS = 200
_A_DAY_MS = 86_400_000
# Nothing that a run needs is further off than this, and its reminders and expiry are.
_HORIZON_MS = 90_000


class Died(BaseException):
    """No handler catches it."""


def buy_once(request):
    """The model reads the order, and buys its part. It tries once more if that fails."""
    order = {"order_id": request.user_texts[-1].split()[-1]}
    tries = [result for tool, _, result in request.answered_calls if tool == "order_part"]
    if not request.answered_calls:
        return call("read_order", order)
    if any("PO-" in result for result in tries):
        return say("Bought.")
    return say("Not bought.") if len(tries) == 2 else call("order_part", order | {"part_id": "P-17"})


class Stepwise:
    def __init__(self, site, slack, model, runtime, leases):
        self.site, self.slack, self.model, self.runtime = site, slack, model, runtime
        self.sql = site.deployment.sql
        self.commits = []
        """For each, how much Slack, the model and the ERP had been sent before it."""
        self.approved = set()
        self._leases = leases
        self._leases.shares.start = lambda _tenant_id, work: self._threads[-1].append(work)
        self._threads = []
        """For each worker under way, the jobs that it would have run on other threads."""
        self._served = leases.tasks
        self.hand_over(False)
        self._orders = map(str, itertools.count(1000))
        self._mishap = None
        self._dead = False
        runtime.ledger.commit_hook = self._at_commit
        self.sql("CREATE TABLE test_clock AS SELECT now FROM clock")
        self.sql("DROP VIEW clock")
        self.sql("CREATE VIEW clock AS SELECT now FROM test_clock")

    def hand_over(self, is_on):
        """Without hand-over, every job goes back to the test, as between separate workers."""
        self._leases.tasks = self._served if is_on else []

    def pass_time(self, ms):
        self.sql("UPDATE test_clock SET now = now + :ms", ms=ms)

    def begin_afresh(self):
        """At one time of day, with no timer or rate limit left, so that commits come in one order."""
        self.site.erp.restore()
        self.sql("DELETE FROM work")
        self.sql("UPDATE test_clock SET now = now - now % :day + :day", day=_A_DAY_MS)

    def strike(self, commit, how):
        """At a commit, counted from now: `die before` it, `die after` it, or `freeze after` it.

        With `stall after`, its leases run out too, but other workers come only after the next commit.
        """
        self._mishap = len(self.commits) + commit, how

    def spare(self):
        self._mishap = None

    @property
    def has_struck(self):
        return self._mishap is None

    def ask(self):
        """Return the order, the run's id and its thread. As Slack does, it asks until it is answered."""
        order, ts = next(self._orders), self.slack.new_ts()
        question = Question(f"Buy for {order}", reply_to=Address("C01", ts), slack_user="U01", request_key=ts)
        self.slack.history["C01", ts] = Message("C01", ts, "U01", question.text)
        started = None
        while not started:
            started = self.as_a_process(start_run, self.runtime, self.actor("supervisor"), question)
        return order, started[0].id, ts

    def due(self):
        rows = self.sql("SELECT task, subject FROM work, clock WHERE due_at <= now ORDER BY due_at, task")
        return [WakeUp(self.site.name, Task(row["task"]), row["subject"]) for row in rows]

    def perform(self, wake_up):
        def work():
            self._leases.perform(wake_up)
            while self._threads[-1]:
                self._threads[-1].pop(0)()

        self._threads.append([])
        self.as_a_process(work)
        self._threads.pop()

    def work_until_idle(self):
        for _ in range(_MOST_ROUNDS):
            if not (due := self.due()):
                return
            self.perform(due[0])
        raise AssertionError(f"Workers never get to the end of {due}.")

    def vote(self, verdict):
        pending = self.sql("SELECT id, call_id, digest FROM approvals WHERE status = 'pending'")
        for approval in pending:
            if verdict == "approve":
                self.approved.add(approval["call_id"])
            decision = Decision(verdict=verdict, digest=approval["digest"])
            self.as_a_process(decide, self.runtime, self.actor("buyer"), approval["id"], decision, "api")
        return bool(pending)

    def resolve(self):
        """As an operator who looks in the ERP."""
        unknown = self.sql("SELECT id, idempotency_key FROM calls WHERE status = 'unknown'")
        for row in unknown:
            happened = row["idempotency_key"] in {
                each["key"] for each in self.site.erp.requests("order_part")
            }
            ruling = Resolution(happened=happened, result="PO-1")
            self.as_a_process(resolve_call, self.runtime, self.actor("operator"), row["id"], ruling)
        return bool(unknown)

    def finish(self, *, is_voting=True):
        """Workers, the operator and maybe the buyer do their part, until nothing is left to do."""
        for _ in range(_MOST_ROUNDS):
            self.work_until_idle()
            if not ((is_voting and self.vote("approve")) or self.resolve() or self._skip_to_next()):
                return
        raise AssertionError("The work never ends.")

    def purchases(self, order):
        return [
            each for each in self.site.erp.requests("order_part") if each["arguments"]["order_id"] == order
        ]

    def read(self, run_id):
        """The run and its calls, once all that must be true of them after any commit has been checked."""
        with self.runtime.ledger.read(self.site.name) as tx:
            run, made = runs.get(tx, run_id), calls.of_runs(tx, [run_id])
            assert first_break(run, runs.events_of(tx, run_id)) is None
        owed = {(row["task"], row["subject"]): row["due_at"] for row in self.sql("SELECT * FROM work")}
        assert run.working_calls == sum(each.status.is_working for each in made)
        assert run.waiting_calls == sum(each.status.is_waiting for each in made)
        assert all(owed.get((each.task, each.id)) for each in made if each.status.is_working)
        assert run.finished or owed[Task.STEP, run_id] or (run.waiting_calls and not run.working_calls)
        assert run.steps <= run.max_steps
        assert run.cost <= run.max_cost
        assert all(each.id in self.approved for each in made if each.attempts)
        return run, made

    def check_the_end(self, order, run_id, ts, most_bought=1):
        """The ledger agrees with the ERP, and Slack has each message once."""
        run, made = self.read(run_id)
        assert run.finished
        assert not any(each.status.is_open for each in made)
        bought = sum(each.is_write and each.status is CallStatus.SUCCEEDED for each in made)
        assert len(self.purchases(order)) == bought <= most_bought
        posted = sorted(each.metadata["event_payload"]["id"] for each in self.slack.messages("C01", ts))
        owed = {
            row["key"]: row["id"] for row in self.sql("SELECT * FROM outbox WHERE run_id = :id", id=run_id)
        }
        assert posted == sorted(owed.values())
        assert f"answer:{run_id}:0" in owed
        return run

    def _skip_to_next(self):
        ((wait,),) = [row.values() for row in self.sql("SELECT MIN(due_at - now) FROM work, clock")]
        if is_near := wait is not None and wait <= _HORIZON_MS:
            self.pass_time(int(wait))
        return is_near

    def _requests_so_far(self):
        log = self.site.erp.folder / "requests.jsonl"
        return len(self.slack.calls), len(self.model.requests), log.exists() and log.stat().st_size

    def actor(self, person):
        return self.runtime.actor(self.site.name, person)

    def as_a_process(self, action, *arguments):
        """One that dies is replaced. Someone who froze may find that another has decided first."""
        try:
            with suppress(Died, Conflict):
                return action(*arguments)
        finally:
            self._dead = False

    def _at_commit(self, moment):
        if self._dead:
            raise Died  # its `finally` blocks would not have run
        if moment == "after":
            self.commits.append(self._requests_so_far())
        number = len(self.commits) + (moment == "before")
        if not self._mishap or self._mishap[0] != number or not self._mishap[1].endswith(moment):
            return
        how, self._mishap = self._mishap[1], None
        if how == "freeze after":
            self.pass_time(LEASE_MS + 1)
            self.work_until_idle()
        elif how == "stall after":
            self.pass_time(LEASE_MS + 1)
            self._mishap = number + 1, "others come after"
        elif how == "others come after":
            self.work_until_idle()
        else:
            self._dead = True
            raise Died
