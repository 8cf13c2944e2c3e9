"""A thread as one conversation, and the console in the tenant's language."""

import re

from playwright.sync_api import expect

from sayso.messages import catalogue
from sayso.models import Actor
from sayso_orchestrator.runs import conversation
from sayso_orchestrator.runs.views import visible_run
from tests.fakes.providers import say
from tests.integration.console.support import Visitor, link_for, words_of
from tests.support import memory
from tests.support.browsing import PHONE, press, sees

ANSWER = """**Two** are late. ![chart](https://other.example/c.png)

| Order | Site | Waits for | Supplier | Promised | Days late |
|---|---|---|---|---|--:|
| 742 | Campinas | `P-17` | Rolamentos Paulista | 2026-12-20 | 12 |

- See [the list](https://other.example/list)
"""


def test_a_supervisor_follows_up_and_reads_the_thread_as_one_conversation(site, model, follow):
    model.script(say(ANSWER), say("The bearing has not arrived. Which site do you mean?"))
    page = follow(link_for(site, "supervisor"), **PHONE)
    page.get_by_label("Your question").fill("Which are late?")
    press(page, "Ask")
    thread = page.get_by_role("region", name="Conversation")
    expect(thread.get_by_role("cell", name="Campinas")).to_be_visible()
    expect(thread.locator("img, .answer a")).to_have_count(0)
    page.get_by_label("Follow up").fill(" ")
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Follow up").fill("And why?")
    files = [("late.csv", b"order\n742\n"), ("drawing.dwg", b"AC1032" + bytes(range(256)))]
    page.get_by_label("Attach files").set_input_files(
        [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files]
    )
    press(page, "Ask")
    sees(page, re.compile(r"Which are late\?.*Two are late.*And why\?.*The bearing", re.DOTALL))
    thread.get_by_role("link", name="Details").click()
    sees(page, "Details of “Which are late?”")
    sees(page, "The bearing has not arrived.")
    expect(page.get_by_label("Your reply")).to_be_visible()
    expect(thread.locator(".attached li")).to_have_text(["File: late.csv", "File: drawing.dwg"])
    expect(thread.locator(".callout")).to_contain_text("drawing.dwg")
    assert "The bearing" in Visitor(site, "supervisor").read("/runs", q="BEARING why")


def test_a_long_shared_thread_is_read_in_parts_and_only_ops_sees_everyones_turns(site, monkeypatch):
    people = ("supervisor", "colleague", "supervisor", "supervisor")
    ids = [site.ask("Why is order 1 still open?", person)["id"] for person in people]
    site.deployment.sql(f"UPDATE runs SET thread = 'shared' WHERE tenant = '{site.name}'")
    monkeypatch.setattr(conversation, "MOST_EITHER_SIDE", 1)

    def around(place, person, *roles):
        reader = Actor(site.name, person, frozenset(roles))
        with site.deployment.ledger.read(site.name) as tx:
            found = conversation.conversation_around(tx, reader, visible_run(tx, reader, ids[place]))
        return found.earlier_id, [run.id for run in found.turns], found.later_id

    assert around(0, "supervisor") == (None, [ids[0], ids[2]], ids[3])
    assert around(1, "colleague") == (None, [ids[1]], None)
    assert around(2, "operator", "ops") == (ids[0], ids[1:], None)


def test_askers_and_approvers_read_the_tenants_language(company):
    site = company.site(language="pt-BR", memory=memory.MEMORY)
    answered = site.ask("Why is order 1 still open?")
    waiting = site.reaches(site.start("Order the part for 742"), "waiting")
    (approval,), asker, buyer = site.pending(), Visitor(site, "supervisor"), Visitor(site, "buyer")
    pages = [asker.get(path) for path in ("/runs", f"/runs/{answered['id']}", f"/runs/{waiting['id']}")]
    pages += [asker.get(path) for path in ("/runs/run_0", "/queues", "/runs?status=x", "/runs?q=zzz")]
    pages += [buyer.get(path) for path in ("/approvals", f"/approvals/{approval['id']}", "/away", "/grants")]
    site.decide(approval)
    fact, operator = memory.store(site, "380 V", "erp"), Visitor(site, "operator")
    (
        memory.store(site, "220 V", "survey"),
        memory.store(site, "1", "erp", attribute="age", age=999 * memory.DAY),
    )
    asker.post(f"/facts/{fact.id}/report")
    pages.append(asker.post("/facts/fact_0/report", page="/facts"))
    pages += [asker.get(path) for path in ("/facts", "/facts?past=1", "/facts?q=zzz", f"/facts/{fact.id}")]
    pages += [each.get(path) for each in (buyer, operator) for path in ("/escalations", "/conflicts")]
    pages += [buyer.post("/away/end", csrf=""), site.deployment.http.get(link_for(site, "buyer"))]
    pages.append(site.deployment.http.get("/console/runs", headers={"Accept-Language": "pt-BR,en;q=0.5"}))
    english = [
        re.escape(texts["en"])
        for key, texts in catalogue().items()
        if key.startswith(("page_", "term_", "timeline_")) and texts["en"][0].isupper()
    ]
    for page in pages:
        assert '<html lang="pt-BR">' in page.text, page.url
        assert re.findall(rf"\b(?:{'|'.join(english)})(?!\w)", words_of(page)) == [], page.url
    assert "order_part aguarda os aprovadores do grupo default" in words_of(pages[2])
    assert "Isto não existe" in words_of(pages[3])
    assert not [page.url for page in pages if "no such" in page.text]
    # An operator's page is English in a Portuguese frame, and no sentence mixes the two.
    assert re.search("Execuções .* supervisor reported it as wrong", operator.read("/attention"))
