"""Attachments when a question changes hands, and when a model refuses them."""

import pytest

from sayso.audit.verifying import verify
from tests.fakes.providers import call, fail, say
from tests.integration.engine.linked import handoff, with_specialist
from tests.integration.engine.test_fallback import QUESTION, falls_back
from tests.integration.engine.test_files import OPEN, ORDERS, last_result, stored, upload
from tests.integration.engine.test_slack_asking import WHY
from tests.integration.engine.test_slack_material import forward, is_data
from tests.integration.engine.test_slack_story import reply_with
from tests.support.files import picture
from tests.support.waiting import eventually

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


@embedded_only
def test_a_follow_up_reads_what_a_workflow_left_unread(company, slack, model):
    company.slack_site(slack)
    log = slack.add_file("log.txt", b"valve stuck")
    thread = slack.mention("U01", WHY, files=[log.described()], attachments=[forward("it leaks")]).ts
    reply_with(slack, thread, "P-17")
    model.script(say("The valve."))
    slack.message("U01", "And what does the log say?", thread_ts=thread)
    reply_with(slack, thread, "The valve.")
    assert all(is_data(words, model.requests[0]) for words in ("valve stuck", "it leaks"))


@embedded_only
def test_a_picture_that_the_model_refuses_is_named_and_the_rest_is_answered(company, slack, model):
    site = company.slack_site(slack)
    site.change(retention="30m")
    files = [slack.add_file("pump.png", picture(9, 9))]
    files += [slack.add_file(f"{number}.txt", b"valve stuck") for number in range(1, 11)]
    for file in files[2:]:
        file.fields["is_external"] = True  # counted, but no process is started to read it
    model.script(fail(400), say("The valve."))
    thread = slack.mention("U01", "What is wrong?", files=[file.described() for file in files]).ts
    told = reply_with(slack, thread, "The valve.").all_text.replace("\u200b", "")
    assert '"pump.png": the model did not take' in told
    assert '"10.txt": there are too many files' in told
    assert [len(request.pictures) for request in model.requests] == [1, 0]
    assert all(words in model.requests[1].text for words in ("valve stuck", "Do not guess"))
    assert len(stored(site)) == 2
    site.deployment.move_clock(1801)
    eventually(lambda: not stored(site), "the files to be erased")


@embedded_only
def test_an_agent_that_is_handed_the_work_reads_the_files(site, model):
    with_specialist(site)
    orders = upload(site, "orders.csv", ORDERS.encode())
    model.script(handoff(), call("read_result", {"attachment": 1, **OPEN}), say("1500."))
    run = site.ask("How many are open?", files=[orders])
    assert is_data("orders.csv", model.requests[1])
    assert '"count": 1500' in last_result(model)
    assert run["report"]["unread"] == []

    model.script(handoff(), say("About 400."))
    guessed = site.ask("How many are closed?", files=[orders])
    assert guessed["report"]["unread"] == [{"kind": "file", "name": "orders.csv", "why": "end"}]


@embedded_only
def test_a_reply_with_a_file_still_says_that_a_result_was_read_in_part(company, slack, model):
    site = company.slack_site(slack)
    site.erp.store("history", [{"id": number, "note": "x" * 50} for number in range(2000)])
    model.script(call("read_history", {"order_id": "1"}), say("Which pump?"), say("Twelve."))
    thread = slack.mention("U01", "How many failures?").ts
    reply_with(slack, thread, "Which pump?")
    slack.message("U01", "This one", thread_ts=thread, files=[slack.add_file("a.txt", b"").described()])
    told = reply_with(slack, thread, "Twelve.").all_text
    assert all(words in told for words in ("I did not read", "was not read in full"))


@embedded_only
def test_a_fallback_names_the_files_that_were_never_fetched(company, slack, model):
    site = company.slack_site(slack)
    falls_back(site)
    stall = slack.stall_next("files.info", acted=False)
    slack.fail_next("files.info", retry_after=1)
    log = slack.add_file("log.txt", b"valve stuck")
    thread = slack.mention("U01", QUESTION, files=[log.described()]).ts
    eventually(stall.reached.is_set)
    site.deployment.sql("UPDATE runs SET max_steps = 0 WHERE tenant = :t", t=site.name)
    stall.release()
    assert "a workflow took this question" in reply_with(slack, thread, "is open.").all_text
    assert slack.downloads == []


@embedded_only
def test_an_attachment_that_was_changed_in_storage_fails_the_audit(site, model):
    model.script(say("1500."))
    run = site.ask("How many are open?", files=[upload(site, "orders.txt", b"1500 are open")])

    def edited():
        findings = verify(site.deployment.ledger, site.name, []).findings
        return [(each.run, each.detail) for each in findings if each.fault == "edited"]

    assert edited() == []
    site.deployment.sql(
        "UPDATE contents SET body = replace(body, '1500', '15') WHERE tenant = :t AND name = 'attachments'",
        t=site.name,
    )
    assert edited() == [(run["id"], "The stored content (attachments) has been edited or removed.")]
