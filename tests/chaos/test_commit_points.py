"""A purchase, from its question to its answer in Slack, is struck at each of its commits in turn."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from sayso.audit.verifying import verify
from sayso.db import outbox
from sayso.models import StopReason
from sayso.slack import delivery
from sayso.slack.notices import body_of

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


@pytest.mark.parametrize("how", ["freeze after", "stall after"])
def test_a_sender_that_was_held_up_past_its_lease_posts_no_second_copy(stepwise, monkeypatch, how):
    """That copy would stay if the sender died just then."""
    clock = SimpleNamespace(monotonic=lambda: stepwise.sql("SELECT now FROM clock")[0]["now"] / 1000)
    monkeypatch.setattr(delivery, "time", clock)
    buy(stepwise)
    for number, (this, following) in enumerate(pairwise(buy(stepwise)), 1):
        if this[0] != following[0]:  # a request goes to Slack next
            buy(stepwise, number, how)
    assert not any(call.method == "chat.delete" for call in stepwise.slack.calls)


def test_a_second_copy_is_deleted_though_the_database_fails_just_after_it_is_posted(stepwise):
    at_commit, slack, failed = stepwise.runtime.ledger.commit_hook, stepwise.slack, set()

    def fail_once(moment):
        marks = [post.metadata["event_payload"]["id"] for post in slack.history.values() if post.metadata]
        if moment == "before" and (doubled := {mark for mark in marks if marks.count(mark) > 1} - failed):
            failed.update(doubled)
            raise sa.exc.OperationalError(None, None, ConnectionError())
        at_commit(moment)

    stepwise.runtime.ledger.commit_hook = fail_once
    buy(stepwise)
    for number, (this, following) in enumerate(pairwise(buy(stepwise)), 1):
        if this[0] != following[0]:
            buy(stepwise, number, "freeze after")
    assert len(failed) == sum(call.method == "chat.delete" for call in slack.calls) > 0


def test_a_post_stays_recorded_though_the_delivery_that_follows_it_fails(stepwise, monkeypatch):
    stepwise.hand_over(True)
    mark_posted, try_lock, recording = outbox.mark_posted, outbox.try_lock, []

    def fail_beside_a_record(tx, *message):
        if tx in recording:
            raise sa.exc.OperationalError(None, None, ConnectionError())
        return try_lock(tx, *message)

    monkeypatch.setattr(
        outbox, "mark_posted", lambda tx, *post: (recording.append(tx), mark_posted(tx, *post))
    )
    monkeypatch.setattr(outbox, "try_lock", fail_beside_a_record)
    with stepwise.runtime.ledger.write(stepwise.site.name) as tx:
        for text in ("first", "second"):
            outbox.put(tx, text, outbox.Address("C01"), body_of(text))
    stepwise.finish()
    assert len(recording) == 3
    assert [call.method for call in stepwise.slack.calls] == ["chat.postMessage"] * 2


def test_the_trail_verifies_when_a_writes_outcome_is_stored_again_after_lost_replies(stepwise):
    order, run_id, thread = stepwise.ask()
    lost = [sa.exc.OperationalError(None, None, ConnectionError()) for _ in range(2)]

    def lose_the_reply(moment):
        if moment == "after" and lost and stepwise.purchases(order):
            raise lost.pop()

    stepwise.runtime.ledger.commit_hook = lose_the_reply
    stepwise.finish()
    stepwise.check_the_end(order, run_id, thread)
    assert len(stepwise.sql("""SELECT 1 FROM events WHERE data LIKE '%"late"%'""")) == 2
    assert verify(stepwise.runtime.ledger, stepwise.site.name, [stepwise.runtime.keys]).findings == []
