"""An operator's jobs: finding what is held, reaching the end of a list, and correcting a refused form."""

import html
import re

from sayso.db import pauses
from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor, words_of
from tests.support import memory
from tests.support.approving import PURCHASE
from tests.support.waiting import eventually


def older(page, card):
    """Return the path of the card's next page, or None."""
    found = re.search(rf'rel="next" href="/console([^"#]*)#{card}"', page.text)
    return found and html.unescape(found[1])


def faulty(page):
    """Return the tag of the input at which the page's error points, and the error."""
    (tag,) = re.findall(r"<[^<]*aria-invalid[^>]*>", page.text)
    return html.unescape(tag), html.unescape(re.search(r'id="fault"[^>]*>([^<]*)', page.text)[1])


def test_work_that_a_pause_holds_needs_attention(site):
    operator = Visitor(site, "operator")
    site.start("Order the part for 742")
    (approval,) = site.pending()
    site.post("/v1/pause", tool="order_part")
    site.decide(approval)
    eventually(lambda: site.get("/v1/calls", status="held")["items"], "the call to be held")
    site.post("/v1/pause")
    site.reaches(site.start("Why is order 1 still open?"), "waiting")
    page = operator.read("/attention")
    assert "All clear" not in page
    assert re.search("Held by a pause .* order 1 still .* for 742 .* order_part is held by a pause", page)
    site.post("/v1/resume"), site.post("/v1/resume", tool="order_part")
    eventually(lambda: "All clear" in operator.read("/attention"), "all to be clear")


def test_the_oldest_unknown_write_is_reached_and_a_refused_form_keeps_its_place(site, model):
    site.erp.switch("crash", "add_note")
    for number in range(11):
        if number % 4 == 3:  # or the source would be rested for failing in a row
            site.ask("Why is order 1 still open?")
        model.script(call("add_note", {"order_id": str(number), "text": "Late."}))
        site.reaches(site.start(f"Note order {number}"), "waiting")
    site.wait_until_idle()
    oldest, operator = site.unknown_calls()[-1]["id"], Visitor(site, "operator")
    first = operator.get("/attention")
    place, action = older(first, "unknown"), f"/calls/{oldest}/resolve"
    assert oldest not in first.text
    assert action in operator.get(place).text
    assert "Note order 10" in operator.read(
        older(operator.get(older(operator.get("/queues"), "oldest")), "oldest")
    )

    refused = operator.post(action, page=place, happened="yes", result="{oops")
    tag, error = faulty(refused)
    assert (refused.status_code, 'value="{oops"' in tag, "JSON" in error) == (422, True, True)
    assert re.search(r'<details class="inset" open>.*value="yes"[^>]* checked', refused.text, re.DOTALL)

    model.script(say("Noted."))
    assert operator.post(action, page=place, happened="yes").headers["location"] == f"/console{place}"
    second_tab = operator.post(action, page="/attention", happened="no")
    assert second_tab.status_code == 409
    assert re.search("nothing was changed.* Unknown outcomes", words_of(second_tab))


def test_each_refused_form_comes_back_with_its_error_at_the_field(company):
    site = company.site(memory=memory.MEMORY)
    fact, operator = memory.store(site, "380 V", "erp"), Visitor(site, "operator")
    memory.store(site, "220 V", "survey")
    (conflict,), erase = site.get("/v1/conflicts")["items"], f"/facts/{fact.id}/erase/fact"
    for page, action, form, marked, cause in [
        ("/sources", "/quarantines/run/impose", {"name": "run_typo"}, 'value="run_typo"', "no such run"),
        (erase, erase, {}, 'name="understood"', "cannot be undone"),
        ("/conflicts", f"/conflicts/{conflict['id']}/resolve", {}, 'name="keep"', "which fact"),
        ("/away", "/away", {"delegate": "byer", "until": "2999-01-01"}, 'value="byer"', "byer"),
        ("/away", "/away", {"delegate": "buyer", "until": "2001-01-01"}, 'value="2001-01-01"', "end"),
        ("/away", "/away", {"delegate": " buyer ", "until": "2001-01-01"}, 'name="until"', "end"),
        ("/away", "/away", {"delegate": "buyer", "from": "20271-01-12"}, 'name="from"', "not a date"),
        ("/runs?status=waiting", "/runs", {"text": "  "}, 'name="text"', "question"),
    ]:
        tag, error = faulty(operator.post(action, page=page, **form))
        assert (marked in tag, cause in error) == (True, True), (tag, error)
    # The page is asked for as the visitor, so naming another opens nothing.
    assert Visitor(site, "buyer").post("/runs", page="/attention", text=" ").status_code == 403


def test_a_subject_with_no_fact_in_use_is_found_and_erased(company):
    site = company.site(memory=memory.MEMORY)
    fact = memory.store(site, "555 0100", "survey", subject="Zoë Ångström", attribute="phone")
    memory.store(site, "4711", "survey", subject="Zoë Ångström", attribute="pin", acl=["maintenance"])
    memory.store(site, "380 V", "erp")
    operator = Visitor(site, "operator")
    operator.post("/quarantines/source/impose", name="survey")
    for query in ({"q": "ZOË ÅNGSTRÖM"}, {"q": "PHONE 555"}, {"past": 1}):
        page = operator.read("/facts", **query)
        assert ["555 0100" in page, "4711" in page, "380 V" in page] == [True, False, False], query
    assert "555 0100" not in operator.read("/facts", q="%")
    erase = f"/facts/{fact.id}/erase/subject"
    digest = re.search(r'name="digest" value="(\w+)"', operator.get(erase).text)[1]
    operator.post(erase, understood="on", digest=digest)
    assert "555 0100" not in operator.read("/facts", past=1)
    second_tab = operator.post(erase, page=erase, understood="on", digest=digest)
    assert second_tab.status_code == 404
    assert re.search("nothing was erased now.* 380 V", words_of(second_tab))


def test_a_facts_page_lists_the_follow_ups_that_would_be_erased_with_it(company, model):
    site = company.site(memory=memory.MEMORY)
    fact = memory.store(site, "380 V", "erp")
    model.script(say("It is 380 V."), say("You are welcome."))
    site.ask("What is the voltage of eq-19?", thread="t")
    site.ask("Thanks a lot", thread="t")
    operator, path = Visitor(site, "operator"), f"/facts/{fact.id}"
    assert re.search("used it What is the voltage .* follow-ups .* Thanks a lot", operator.read(path))
    assert "Thanks a lot" in operator.read(f"{path}/erase/fact")
    assert "Thanks a lot" not in Visitor(site, "colleague").read(path)


def test_an_export_has_the_arguments_that_the_page_shows(site, model):
    model.script(call("order_part", PURCHASE))
    path = f"/runs/{site.reaches(site.start(), 'waiting')['id']}/export"
    own, operators = (Visitor(site, person).get(path) for person in ("supervisor", "operator"))
    assert operators.json()["run"]["calls"][0]["arguments"] == site.pending()[0]["arguments"]
    assert "arguments" not in own.json()["run"]["calls"][0]


def test_time_spent_paused_stays_waiting_once_it_is_over(site):
    visitor = Visitor(site, "supervisor")
    for switch, is_cancelled in (({}, False), ({"tool": "read_order"}, False), ({}, True)):
        site.post("/v1/pause", **switch)
        run = site.reaches(site.start("Why is order 1 still open?"), "waiting")
        site.deployment.move_clock(240)
        if is_cancelled:
            visitor.post(f"/runs/{run['id']}/cancel")
        site.post("/v1/resume", **switch)
        site.finished(run)
        assert re.search(r"Working [\d.]+ m?s Waiting [45] min", visitor.read(f"/runs/{run['id']}")), switch


def test_tools_states_and_people_go_by_their_plain_names(company, model, slack):
    slack.add_user("U77")
    site = company.slack_site(slack, tools={"order_part": {"label": "Buy spare parts"}})
    model.script(call("order_part", PURCHASE))
    run, operator = site.reaches(site.start(), "waiting"), Visitor(site, "operator")
    with site.deployment.ledger.write(site.name) as tx:
        pauses.pause(tx, "order_part", "slack:U77")
    for path in ("/runs", f"/runs/{run['id']}", "/attention", "/queues", "/escalations"):
        page = operator.read(path).partition("Audit trail")[0]  # the trail is shown as it is stored
        assert ("Buy spare parts" in page, "order_part" in page) == (True, False), page
        assert "allowlisted" not in page
    eventually(lambda: "Paused by @" in operator.read("/attention"), "Slack's name for the user")
    for path in ("/runs?status=x", "/connections/sign-in"):
        assert "does not understand this address" in words_of(operator.get(path))

    model.script(call("<b>export_secrets", {}))
    run = site.ask()
    assert run["report"]["text"] == "Refused: an unlisted tool. Policy denied it"
    assert "export_secrets" not in str(site.events(run))
    for path in ("/escalations", f"/runs/{run['id']}"):
        page = operator.read(path).partition("Audit trail")[0]
        assert ("An unlisted tool" in page, "(unknown)" in page) == (True, False), page
    assert "<b>export_secrets" in page  # as text, among the arguments
