"""A purchase, from its question to its answer in Slack, is struck at each of its commits in turn."""

from itertools import pairwise

import pytest

from sayso.models import StopReason

pytestmark = pytest.mark.parametrize("stepwise", ["distributed"], indirect=True)


def buy(stepwise, commit=None, how=None):
    stepwise.begin_afresh()
    if commit:
        stepwise.strike(commit, how)
    before = len(stepwise.commits)
    order, run_id, thread = stepwise.ask()
    stepwise.finish()
    run = stepwise.check_the_end(order, run_id, thread)
    outcome = stepwise.has_struck, run.stop_reason, len(stepwise.purchases(order))
    assert outcome == (True, StopReason.ACCEPTED, 1), f"{how} commit {commit}"
    return stepwise.commits[before:]


@pytest.mark.parametrize("hand_over", [True, False])
def test_one_purchase_and_one_answer_whichever_commit_is_struck(stepwise, hand_over):
    stepwise.hand_over(hand_over)
    buy(stepwise)  # the first run alone has the tools described
    commits = buy(stepwise)
    print(f"The journey has {len(commits)} commits.")  # noqa: T201
    for commit in range(1, len(commits) + 1):
        buy(stepwise, commit, "die before")

    # After a commit differs from before the next one only where a request goes out between the two.
    sending = [number for number, (this, following) in enumerate(pairwise(commits), 1) if this != following]
    for commit in [1, *sending]:
        buy(stepwise, commit, "die after")
        buy(stepwise, commit, "freeze after")

    # The sweep did reach the moments that matter most: a write in doubt, and a post made twice.
    assert len(stepwise.sql("SELECT 1 FROM events WHERE type = 'outcome_unknown'")) == 3
    assert any(call.method == "chat.delete" for call in stepwise.slack.calls)
