"""More Slack runs than Slack's limits have room to show: progress gives way, and none is left stale."""

import pytest

from sayso.db import outbox
from sayso.db.outbox import Address
from sayso.slack import blocks
from sayso.slack.notices import body_of
from tests.integration.engine.test_slack_agent import agent_site
from tests.integration.engine.test_slack_asking import ORDER, WHY
from tests.integration.engine.test_slack_delivery import calls, hurry, put, shown
from tests.integration.engine.test_slack_story import reply_with
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


@pytest.fixture
def site(company, slack):
    return agent_site(company, slack)


def use_up(site, *paces):
    """Take an hour's turns of the limits whose names end so. Each must have been used already."""
    for pace in paces:
        site.deployment.sql("UPDATE paces SET free_at = free_at + 3600000 WHERE name LIKE :n", n=f"% {pace}")


def test_a_channels_answers_do_not_queue_behind_its_progress(site, slack):
    with site.deployment.ledger.write(site.name) as tx:
        for number in range(40):
            outbox.put(tx, f"progress {number}", Address("C02"), body_of("working"), progress=True)
        outbox.put(tx, "answer", Address("C02"), body_of("answer"))
    eventually(lambda: "answer" in shown(slack))
    assert 5 < shown(slack).index("answer") < 30


def test_with_no_room_a_run_shows_its_answer_or_its_wait_and_nothing_that_would_go_stale(site, slack):
    reply_with(slack, slack.mention("U01", WHY).ts, "Done.")
    site.wait_until_idle()
    use_up(site, "new progress", "new statuses")
    slack.calls.clear()
    thread = slack.mention("U01", WHY).ts
    reply_with(slack, thread, "Order 742")
    site.wait_until_idle()
    assert [call.method for call in slack.calls if call.method.startswith(("chat", "agents"))] == [
        "chat.postMessage"
    ]

    thread = slack.mention("U01", ORDER).ts
    progress = reply_with(slack, thread, "role purchasing")
    eventually(lambda: slack.status(thread) == "suspended")
    site.decide(site.pending()[0])
    eventually(lambda: progress.text == "Done." and slack.status(thread) == "active")


def test_an_ending_and_a_card_go_ahead_of_the_steps_of_runs_at_work(site, slack):
    def show(words, keys, *buttons, progress=True):
        with site.deployment.ledger.write(site.name) as tx:
            for key in keys:
                body = body_of(words, [blocks.plain_section(words), *buttons])
                outbox.put(tx, key, Address(key), body, progress=progress)

    ending, *at_work = channels = [slack.add_channel(f"C1{number}").id for number in range(26)]
    cancel = blocks.actions(blocks.button("Cancel", "cancel_run", "site run"))
    show("started", channels, cancel, progress=False)  # as waits, which are never left out
    put(site, "open", key="card")
    site.wait_until_idle()
    show("step 1", at_work, cancel)
    eventually(lambda: len(calls(slack, "chat.update")) >= 5)
    show("done", [ending])
    put(site, "decided", key="card")
    eventually(lambda: (shown(slack, ending), shown(slack)) == (["done"], ["decided"]))
    assert any(shown(slack, channel) == ["started"] for channel in at_work)
    hurry(site, lambda: all(shown(slack, channel) == ["step 1"] for channel in at_work))
