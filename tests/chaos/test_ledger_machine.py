"""Whatever order workers, people, faults and time take, the ledger stays whole and agrees with the ERP."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from sayso_orchestrator.runs.finish import cancel
from tests.chaos.stepwise import LEASE_MS

places = st.integers(0, 7)


class Ledger(RuleBasedStateMachine):
    def __init__(self, stepwise):
        super().__init__()
        self.stepwise = stepwise
        self.asked, self.delivered, self.endings = [], [], {}
        stepwise.begin_afresh()

    @initialize()
    def two_runs_of_which_one_is_approved(self):
        self.asked.append(self.stepwise.ask())
        self.stepwise.work_until_idle()
        self.stepwise.vote("approve")
        self.asked.append(self.stepwise.ask())

    @rule(tasks=st.lists(places, min_size=1, max_size=8))
    def work(self, tasks):
        for place in tasks:
            if due := self.stepwise.due():
                self.delivered.append(due[place % len(due)])
                self.stepwise.perform(self.delivered[-1])

    @rule(commit=st.integers(1, 12), how=st.sampled_from(["die before", "die after", "freeze after"]))
    def work_and_be_struck(self, commit, how):
        self.stepwise.strike(commit, how)
        self.stepwise.work_until_idle()
        self.stepwise.spare()

    @rule(place=places)
    def repeat_a_message(self, place):
        if self.delivered:
            self.stepwise.perform(self.delivered[-1 - place % len(self.delivered)])

    @rule(ms=st.sampled_from([1000, LEASE_MS + 1, 3_600_000, 86_400_000]))
    def wait(self, ms):
        self.stepwise.pass_time(ms)

    @rule(verdict=st.sampled_from(["approve", "reject"]))
    def vote(self, verdict):
        self.stepwise.vote(verdict)

    @rule()
    def resolve(self):
        self.stepwise.resolve()

    @rule(place=st.integers(0, 1))
    def cancel_a_run(self, place):
        runtime = self.stepwise.runtime
        cancel(runtime, runtime.actor(self.stepwise.site.name, "supervisor"), self.asked[place][1])

    @rule(fault=st.sampled_from(["crash", "drop", "refuse", None]))
    def change_the_erp(self, fault):
        self.stepwise.site.erp.restore()
        if fault:
            self.stepwise.site.erp.switch(fault, "order_part")

    @rule()
    def lose_slacks_answer(self):
        self.stepwise.slack.drop_next("chat.postMessage")

    @invariant()
    def holds(self):
        for order, run_id, _ in self.asked:
            run, made = self.stepwise.read(run_id)
            assert len(self.stepwise.purchases(order)) <= min(sum(call.attempts for call in made), 1)
            if run.finished or run_id in self.endings:
                ending = run.stop_reason, run.steps, sum(call.attempts for call in made)
                assert self.endings.setdefault(run_id, ending) == ending

    def teardown(self):
        self.stepwise.site.erp.restore()
        self.stepwise.finish()
        for asked in self.asked:
            self.stepwise.check_the_end(*asked)


def test_the_ledger_holds_in_any_order_of_events(stepwise):
    run_state_machine_as_test(
        lambda: Ledger(stepwise),
        settings=settings(
            max_examples=12,
            stateful_step_count=20,
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
