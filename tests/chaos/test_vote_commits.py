"""A batch goes through two stages, with an edit, and is struck at each commit from its first vote on."""

import itertools
from functools import partial

import pytest

from sayso.models import StopReason
from sayso_approvals.decisions import Choice, decide_many, waiting_for
from sayso_approvals.service import Decision, decide
from tests.fakes.providers import call, calls, say

pytestmark = pytest.mark.parametrize("stepwise", ["distributed"], indirect=True)

TWO_STAGES = {
    "people": {"cfo": {"slack": "U06", "roles": ["finance"]}},
    "approvers": {"finance": {"role": "finance"}},
    "tools": {"order_part": {"approvers": ["default", "finance"]}},
}
EDITED, LEFT_OUT, PLAIN = PARTS = "P-1", "P-2", "P-3"
STANDING_VOTES = """
    SELECT person, stage FROM votes JOIN approvals ON id = approval_id AND approvals.digest = votes.digest
    WHERE id = :id AND superseded_at IS NULL ORDER BY number
"""


def buy_three(request):
    if request.answered_calls:
        return say("Done.")
    order = {"order_id": request.user_texts[-1].split()[-1]}
    return calls(*(call("order_part", order | {"part_id": part}) for part in PARTS))


class Journey:
    """The buyer approves all but one. Finance edits one, so that it goes to the buyer again.

    After each click, all work is done before the next. So one journey can die at the same commit of each.
    """

    def __init__(self, stepwise, commit):
        self.stepwise, self.commit, self.deaths = stepwise, commit, 0
        stepwise.begin_afresh()
        self.order, self.run_id, self.thread = stepwise.ask()
        stepwise.finish(is_voting=False)

    def inbox(self, person):
        return waiting_for(self.stepwise.runtime, self.stepwise.actor(person), run_id=self.run_id)

    def sent(self):
        arguments = [each["arguments"] for each in self.stepwise.purchases(self.order)]
        return [(each["part_id"], each["quantity"]) for each in arguments]

    def click_twice(self, person, action, *arguments):
        """The second click is from the same page, which by then is stale unless the first one was lost."""
        stepwise = self.stepwise
        stepwise.strike(self.commit, "die before")
        for _ in range(2):
            stepwise.as_a_process(action, stepwise.runtime, stepwise.actor(person), *arguments, "api")
        stepwise.finish(is_voting=False)
        self.deaths += stepwise.has_struck
        stepwise.spare()

    def decide_together(self, person, approved, rejected=()):
        choices = [
            Choice(id=view.id, digest=view.digest, verdict=verdict)
            for verdict, views in [("approve", approved), ("reject", rejected)]
            for view in views
        ]
        self.click_twice(person, partial(decide_many, confirmed=False), choices)


def test_each_call_runs_once_and_with_the_votes_of_both_stages(stepwise):
    stepwise.site.change(**TWO_STAGES)
    stepwise.model.respond = buy_three
    stepwise.hand_over(True)
    for commit in itertools.count(1):
        journey = Journey(stepwise, commit)
        edited, left_out, plain = first_page = journey.inbox("buyer")
        journey.decide_together("buyer", [edited, plain], [left_out])
        edit = Decision(verdict="edit", digest=edited.digest, arguments=edited.arguments | {"quantity": 5})
        journey.click_twice("cfo", decide, edited.id, edit)
        assert journey.sent() == []

        journey.decide_together("cfo", first_page)
        second_page = journey.inbox("buyer")
        assert [view.id for view in second_page] == [edited.id]
        journey.decide_together("buyer", second_page)
        assert journey.sent() == [(PLAIN, 1)]

        journey.decide_together("cfo", second_page)
        assert journey.sent() == [(PLAIN, 1), (EDITED, 5)]
        for view in (edited, plain):
            votes = stepwise.sql(STANDING_VOTES, id=view.id)
            assert votes == [{"person": "buyer", "stage": 1}, {"person": "cfo", "stage": 2}]
            stepwise.approved.add(view.call_id)
        run = stepwise.check_the_end(journey.order, journey.run_id, journey.thread, most_bought=2)
        assert run.stop_reason is StopReason.ACCEPTED
        if not journey.deaths:
            break
    # The sweep did reach the moment that matters most: each write in doubt.
    assert len(stepwise.sql("SELECT 1 FROM events WHERE type = 'outcome_unknown'")) == 2
