"""Ways round a restriction, a hook, a rule or a quorum, which no setting should be needed to close."""

import json

import pytest

from tests.fakes.providers import call, calls, say
from tests.integration.engine.linked import hook
from tests.integration.engine.test_provenance import HISTORY, NOTE_ARGS, note, verdicts
from tests.integration.engine.test_slack_asking import ORDER, direct
from tests.integration.engine.test_slack_asking_groups import grouped_site
from tests.integration.engine.test_slack_story import reply_with
from tests.integration.memory import support as facts
from tests.integration.openapi.support import Offers, tool
from tests.support.approving import PURCHASE, card_in
from tests.support.memory import MEMORY, store
from tests.support.sites import BUDGET

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def test_a_new_value_stays_restricted_until_someone_opens_it(company):
    site = company.site(**facts.MEMORY)
    for value, age, acl, public in [
        ("380 V", 3, {"acl": ["health"]}, []),
        ("220 V", 2, {}, []),
        ("110 V", 1, {"acl": []}, ["110 V"]),
    ]:
        site.post("/v1/facts", "nurse", **facts.body(value, age=age, **acl))
        assert list(facts.disputes(site)) == public
        assert list(facts.disputes(site, "nurse")) == [value]


def test_a_dispute_cannot_carry_what_a_hook_keeps_out_of_answers(company, slack, model):
    memory = MEMORY | {"stewards": {"role": "purchasing", "channel": "C02"}}
    site = company.slack_site(slack, memory=memory, hooks=[hook("deny_secrets", "answer")])
    store(site, "380 V", "erp"), store(site, "220 V", "survey")
    model.script(say("Unclear."), say("Unclear."))
    question = "What is the voltage of EQ-19?"
    assert "220 V (survey)" in reply_with(slack, slack.mention("U01", question).ts, "Unclear.").all_text

    store(site, "swordfish", "survey", age=-1000)
    text = reply_with(slack, slack.mention("U01", question).ts, "Unclear.").all_text
    assert "Sources disagree" in text
    assert "swordfish" not in text + json.dumps(site.get("/v1/runs", "supervisor"))


@embedded_only
def test_an_invented_nested_key_does_not_make_a_write_new(company, tmp_path):
    lines = {"type": "array", "items": {"properties": {"part": {}, "labels": {"type": "object"}}}}
    offers = Offers(tmp_path, tool("save", lines=lines))
    sent = [{"part": "P-17"}, {"part": "P-17", "again": 1}, {"part": "P-17", "labels": {"site": "north"}}]
    script = [{"calls": [{"tool": "save", "arguments": {"lines": [line]}}]} for line in sent]
    site = company.site(
        sources={"jobs": offers.source},
        tools={"save": {"source": "jobs", "effect": "write", "untrusted_text": False}},
        agents={"saver": {"script": [*script, {"answer": "Done."}], "tools": ["save"], "budget": BUDGET}},
    )
    assert [each["status"] for each in site.ask(agent="saver")["calls"]] == [
        "succeeded",
        "failed",
        "succeeded",
    ]


@embedded_only
def test_an_approver_with_no_slack_id_is_not_a_second_person_in_a_user_group(company, slack):
    site = grouped_site(company, slack, people={"clerk": {"roles": ["purchasing"]}})
    site.change(approvers={"default": {"quorum": 2}})
    site.start(ORDER)
    (approval,) = site.pending()
    site.decide(approval, person="clerk")
    slack.click("U60", card_in(slack), "approve")
    assert site.decide(approval).json()["status"] == "approved", "the buyer's vote was still needed"
    assert len(site.approvals()[0]["votes"]) == 3

    site.start(ORDER, "clerk")
    refusal = site.decide(site.pending()[0], person="slack:U60")
    assert (refusal.status_code, "Slack id" in refusal.text) == (403, True)


@embedded_only
def test_a_card_leaves_the_channel_once_its_run_has_read_a_secret(company, slack, model):
    site = company.slack_site(
        slack, approvers={"default": {"channel": None}}, tools={"read_history": {"secret": True}}
    )
    model.script(HISTORY, call("order_part", PURCHASE))
    slack.mention("U01", "Get what is missing")
    direct(slack, "U02", "P-17")
    site.wait_until_idle()
    assert not any("P-17" in message.all_text for message in slack.messages("C01"))


@embedded_only
def test_a_link_that_was_given_with_https_does_not_vouch_for_http(company, model):
    history = {"untrusted_text": True, "trusted": {"*": "link"}}
    site = company.site(
        tools={"read_history": history, "add_note": {"args": NOTE_ARGS}},
        known={"link": ["https://known.example/*"]},
        provenance="targets",
    )
    site.erp.store("history", ["https://read.example/a", "http://old.example/a", "bare.example/a"])
    question = "Chase order 742, with https://typed.example/a and plain.example/a"

    def verdicts_on(scheme, *hosts):
        notes = calls(*(note("742", f"See {scheme}://{host}.example/a") for host in hosts))
        return verdicts(site, model, question, HISTORY, notes)

    assert verdicts_on("https", "typed", "read", "known", "old") == ["allow"] * 4
    assert verdicts_on("http", "old", "bare", "plain") == ["allow"] * 3
    assert verdicts_on("http", "typed", "read", "known") == ["link"] * 3
