"""People settle and erase only what they were shown, and their reports wait for a steward."""

import re

import pytest

from tests.acceptance.terminal import Terminal
from tests.fakes.providers import say
from tests.integration.console.support import Visitor, words_of
from tests.integration.engine.test_memory_slack import saying
from tests.integration.memory.support import MEMORY, SUBJECT, add, conflicts, disputes, listed

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
QUESTION = "What is the voltage of EQ-19?"


@pytest.fixture
def site(company):
    return company.site(**MEMORY)


@pytest.fixture
def slack_site(company, slack):
    stewards = {"role": "purchasing", "channel": "C02"}
    return company.slack_site(slack, memory=MEMORY["memory"] | {"stewards": stewards})


def submit(visitor, page, path, **chosen):
    """Send a page's form as a browser would, with its hidden fields."""
    form = page.text.partition(f'action="/console{path}"')[2].partition("</form>")[0]
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
    return visitor.post(path, **hidden | chosen)


def test_a_report_outlasts_a_quarantine_and_a_new_reading_of_the_same_value(site):
    fact = add(site, "380 V", "notes", valid_until=None)
    report = site.post(f"/v1/facts/{fact['id']}/report", "supervisor")
    for method, status in (("PUT", "quarantined"), ("DELETE", "live")):
        assert site.request(method, "/v1/quarantines/source/notes", "operator").is_success
        assert [(each["id"], each["facts"][0]["status"]) for each in conflicts(site)] == [
            (report["id"], status)
        ]
    site.request("PUT", "/v1/quarantines/source/notes", "operator")
    site.post(f"/v1/conflicts/{report['id']}/resolve", keep=None)
    site.request("DELETE", "/v1/quarantines/source/notes", "operator")
    assert listed(site) == conflicts(site) == []

    report = site.post(f"/v1/facts/{add(site, '50 Hz', attribute='mains')['id']}/report")
    respelled = add(site, "50 hz", attribute="mains", age=5)
    assert [(each["id"], each["facts"][0]["id"]) for each in conflicts(site)] == [
        (report["id"], respelled["id"])
    ]
    add(site, "60 Hz", attribute="mains", age=1)
    assert conflicts(site) == []


def test_the_console_and_the_api_settle_only_the_facts_that_were_shown(site):
    kept, _ = add(site, "380 V"), add(site, "220 V", "survey")
    [conflict], operator = conflicts(site), Visitor(site, "operator")
    page, path = operator.get("/conflicts"), f"/conflicts/{conflict['id']}/resolve"
    add(site, "440 V", "survey", age=1)

    again = submit(operator, page, path, keep=kept["id"])
    assert (again.status_code, "440 V" in words_of(again)) == (409, True)
    assert operator.post(path, keep=kept["id"]).status_code == 409
    stale = {"keep": kept["id"], "digest": conflict["digest"]}
    assert site.request("POST", f"/v1{path}", "operator", json=stale).status_code == 409
    assert disputes(site) == {"380 V": True, "440 V": True}
    assert submit(operator, again, path, keep=kept["id"]).status_code == 303
    assert disputes(site) == {"380 V": False}


@embedded_only
def test_a_slack_card_settles_only_the_facts_on_it(slack_site, slack):
    site = slack_site
    add(site, "380 V"), add(site, "220 V", "survey"), add(site, "110 V", "notes", age=0, acl=["purchasing"])
    card = saying("220 V", lambda: slack.messages("C02"))
    add(site, "440 V", "survey", age=1)
    saying("440 V", lambda: [card])

    slack.click("U02", card.updates[0], "keep_fact:0")
    assert set(disputes(site, "buyer")) == {"380 V", "440 V", "110 V"}
    saying("Nothing was settled", lambda: slack.ephemerals)
    slack.click("U02", card, "keep_fact:0")
    saying("Settled by buyer", lambda: [card])
    assert set(disputes(site, "buyer")) == {"380 V", "110 V"}
    assert len(conflicts(site, "buyer")) == 1


@embedded_only
def test_a_slack_card_that_cannot_show_every_value_settles_nothing(slack_site, slack):
    for volts in range(9):
        add(slack_site, f"{volts} V")
    assert saying("Further values: 1", lambda: slack.messages("C02")).action_ids == []


def test_the_console_and_the_api_erase_only_what_their_preview_showed(site, model):
    model.script(say("380 V."), say("Yes."))
    fact, operator = add(site, "380 V"), Visitor(site, "operator")
    path = f"/facts/{fact['id']}/erase/subject"

    def erase(**params):
        return site.request("DELETE", "/v1/facts", "operator", params={"subject": SUBJECT, **params})

    page = operator.get(path)
    for arrive in (
        lambda: add(site, "Grundfos", attribute="maker"),
        lambda: site.ask(QUESTION, thread="t"),
        lambda: site.ask("Sure?", thread="t"),
    ):
        preview = erase(dry_run=True).json()
        arrive()
        page = submit(operator, page, path, understood="on")
        assert (page.status_code, "Grundfos" in words_of(page)) == (409, True)
        assert erase(digest=preview["digest"]).status_code == 409
    assert operator.post(path, understood="on").status_code == 409
    assert len(listed(site)) == 2
    assert not any(run["erased_at"] for run in site.get("/v1/runs")["items"])
    assert submit(operator, page, path, understood="on").status_code == 303
    assert listed(site) == []
    assert all(run["erased_at"] for run in site.get("/v1/runs")["items"])


@embedded_only
def test_the_terminal_asks_again_when_an_erasure_has_grown(site, model):
    model.script(say("380 V."))
    add(site, "380 V")
    command = ("facts", "erase", "--subject", SUBJECT, "--tenant", site.name)
    advice = site.deployment.sayso(*command).stderr
    with Terminal(*command, env=site.deployment.env, cwd=site.deployment.folder) as terminal:
        assert "1 fact, 0 conflicts, and all content of 0 runs" in terminal.until("Erase?")
        add(site, "Grundfos", attribute="maker"), site.ask(QUESTION)
        terminal.type("y\n")
        assert "2 facts, 0 conflicts, and all content of 1 run" in terminal.until("Erase")
        assert len(listed(site)) == 2
        stale = site.deployment.sayso(*command, *re.search(r"--yes --digest \w+", advice)[0].split())
        assert (stale.returncode, len(listed(site))) == (1, 2)
        terminal.type("y\n")
        assert terminal.exit_status() == 0
    assert listed(site) == []


def test_a_lone_number_or_the_digits_in_an_id_recall_nothing(site, model):
    facts = [
        add(site, value, subject=subject, attribute=attribute)
        for subject, attribute, value in [
            ("pump-2", "maker", "Grundfos"),
            ("pump-19", "location", "basement B2 for now"),
            ("pump-742", "poles", "2"),
            ("motor-7", "weight", "742 kg, up from 2 for a while"),
            ("motor-8", "serial number", "48213"),
            ("motor-9", "serial number", "88123456"),
            ("motor-10", "repair", "under OS 123, part SN-77123456"),
        ]
    ]
    for text, subjects in [
        ("Buy 2 seals for order 742", []),
        ("2 for me, and P-742", []),
        ("742", []),
        ("77123456", []),
        ("pump 2", ["pump-2"]),
        ("pump no. 2", ["pump-2"]),
        ("Buy 2 seals for pump 19", ["pump-19"]),
        ("What is in B2?", ["pump-19"]),
        ("742kg", ["motor-7"]),
        ("Who has serial 48213?", ["motor-8"]),
        ("88123456", ["motor-9"]),
        ("os 123", ["motor-10"]),
    ]:
        assert [fact["subject"] for fact in listed(site, q=text)] == subjects, text

    model.script(say("Bought."))
    run = site.ask("Buy 2 seals for order 742")
    assert site.request("DELETE", f"/v1/facts/{facts[0]['id']}", "operator").json()["runs"] == []
    assert site.run(run)["answer"] == "Bought."
