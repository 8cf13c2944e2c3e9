"""Whole journeys in Chromium, on PostgreSQL and Redis."""

import re

import pytest
from playwright.sync_api import expect

from tests.acceptance.terminal import CTRL_D, Terminal
from tests.integration.console.support import MARKUP, link_for, troubled_site
from tests.support import memory
from tests.support.approving import MORE_PEOPLE, PRECHECK, bought, edit, park
from tests.support.browsing import PHONE, go, press, sees
from tests.support.deployment import clean_environment
from tests.support.editing import buying, park_order
from tests.support.waiting import eventually


@pytest.fixture
def deployment(deployments):
    shared = deployments("distributed")
    shared.start()
    return shared


def tab_to(page, target):
    """By keyboard alone, and with a ring that shows where the focus is."""
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("target => target === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
    raise AssertionError(f"Tab does not reach {target}")


def test_a_supervisor_asks_watches_searches_exports_and_cancels(site, follow):
    page = follow(link_for(site, "supervisor"))
    sees(page, "No runs yet")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # the link that skips to the page
    page.keyboard.press("Tab")
    page.keyboard.type("Order the part for 742\n")
    sees(page, "order_part waits for approvers")

    page.evaluate("window.notReloaded = true")
    site.deployment.move_clock(125)
    site.decide(site.pending()[0])
    sees(page, "Ordered as PO-742-P-17")
    assert page.evaluate("window.notReloaded")
    timeline = page.get_by_role("region", name="Timeline")
    expect(timeline).to_contain_text("buyer voted to approve")
    expect(timeline).to_contain_text(re.compile(r"Waiting [23] min"))
    expect(page.get_by_role("button", name="Cancel run")).to_be_disabled()
    with page.expect_download() as export:
        page.get_by_role("link", name="Export").click()
    assert '"approval_voted"' in export.value.path().read_text()

    page.get_by_label("Follow up").fill("Order the part for 751")
    press(page, "Ask")
    sees(page, "order_part waits for approvers")
    press(page, "Cancel run")
    sees(page, "Cancelled by supervisor")

    go(page, "Runs")
    page.get_by_label("Search").fill("part 751")
    site.ask("Why is order 9 still open?")
    sees(page, "Why is order 9 still open?")
    expect(page.get_by_label("Search")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Order the part for 751")])
    assert len(bought(site)) == 1


def test_an_approver_on_a_phone_edits_rejects_and_never_approves_what_changed_unseen(company, model, follow):
    site = company.site(people=MORE_PEOPLE, tools=PRECHECK)
    page = follow(link_for(site, "buyer"), **PHONE)
    go(page, "Approvals")
    sees(page, "Nothing waits for you")
    run, _ = park(site, model, quantity=20)
    page.get_by_role("link", name="order_part").click()
    sees(page, re.compile(r'status\s*"open"'))
    page.get_by_text("Edit the arguments").click()
    page.get_by_label("quantity").fill("two")
    press(page, "Save and approve")
    expect(page.get_by_role("alert").first).to_contain_text("quantity")
    expect(page.get_by_label("quantity")).to_have_value("two")
    page.get_by_label("quantity").fill("2")
    press(page, "Save and approve")
    sees(page, "Approved: order_part.")
    site.finished(run)
    assert [each["quantity"] for each in bought(site)] == [2]
    page.get_by_text("It turned out badly").click()
    press(page, "Report an incident")
    sees(page, "Incident reported")

    site.change(approvers={"default": {"quorum": 2}})
    run, approval = park(site, model, order_id="751")
    go(page, "Approvals")
    page.get_by_role("link", name="order_part").click()
    sees(page, '"751"')
    assert edit(site, approval, "buyer2", amount=9876).is_success
    expect(page.get_by_text("This has changed since you opened it")).to_be_visible()
    press(page, "Approve")
    sees(page, "9876")
    assert site.run(run)["status"] == "waiting"
    page.get_by_text("Reject", exact=True).click()
    page.get_by_label("Your reason").fill("Too dear.")
    press(page, "Reject the call")
    sees(page, "Rejected: order_part.")
    site.finished(run)
    assert "Too dear." in model.requests[-1].tool_results[-1]
    assert len(bought(site)) == 1


@pytest.mark.parametrize("scripts", [True, False])
def test_approve_buys_what_is_on_the_screen(site, model, follow, scripts):
    page = follow(link_for(site, "buyer"), java_script_enabled=scripts)
    approve = page.get_by_role("button", name="Approve", exact=True)
    for order, typed in (("742", ["two", "2"]), ("751", [])):
        run, _ = park(site, model, order_id=order, quantity=20)
        go(page, "Approvals")
        page.get_by_role("link", name="order_part").click()
        page.get_by_text("Edit the arguments").click()
        # The inputs cannot be folded out of sight while Approve would send them.
        expect(page.get_by_text("Edit the arguments")).to_be_hidden()
        for text in typed:
            page.get_by_label("quantity").fill(text)
            approve.click()
        if not typed:
            approve.click()
        site.finished(run)
    assert [each["quantity"] for each in bought(site)] == [2, 20]
    assert [each["votes"][0]["verdict"] for each in site.approvals()] == ["edit", "approve"]


def test_a_buyer_sees_the_new_total_while_typing_and_a_fault_at_its_input(company, model, follow):
    site = company.site(**buying())
    run, approval = park_order(site, model)
    page = follow(link_for(site, "buyer"))
    page.goto(page.url.replace("/runs", f"/approvals/{approval['id']}"))
    page.get_by_text("Edit the arguments").click()
    quantity, price = page.get_by_label("Quantity").first, page.get_by_label("Unit price").first
    quantity.fill("2")
    expect(page.get_by_label("Before and after")).to_contain_text("EUR 1,178.00 → EUR 799.00")
    price.fill("1.178")
    press(page, "Save and approve")
    expect(price).to_have_accessible_description(re.compile("thousands or decimals"))
    price.fill("178,5")
    press(page, "Save and approve")
    site.finished(run)
    assert site.approvals()[0]["arguments"]["items"][0] == {"part": "P-17", "quantity": 2, "unitCost": 17850}


def test_an_operator_sees_what_is_stuck_and_mends_it_from_one_page(company, model, slack, follow):
    trouble = troubled_site(company, model, slack, MARKUP + "w" * 90)
    site, page = trouble.site, follow(link_for(trouble.site, "operator"), **PHONE)
    go(page, "Queues")
    sees(page, re.compile(r"Awaiting a person\s*2"))
    go(page, "Escalations")
    sees(page, re.compile(r"Put to a person\s*1"))
    go(page, "Attention")
    expect(page.locator(".badge.attention")).to_have_text("5")
    expect(page.locator("#planted")).to_have_count(0)

    for control in (
        page.get_by_text("Settle it"),
        page.get_by_label(re.compile("^It happened")),
        page.get_by_role("button", name="Record the outcome"),
    ):
        tab_to(page, control)
        page.keyboard.press("Space")
    assert site.finished(trouble.in_doubt)["answer"] == "Noted."
    assert len(site.erp.requests("add_note")) == 1
    page.get_by_text("Read the change").click()
    sees(page, "+  Close a work order.")
    press(page, "Accept this version")
    sees(page, "Accepted the change")
    press(page, "Send again")
    eventually(lambda: any(each.text == "Good morning." for each in slack.messages("C01")), "the message")
    page.get_by_label("220 V").check()
    press(page, "Settle")
    expect(page.locator(".badge.attention")).to_have_text("1")

    page.get_by_label("A tool to pause").select_option("order_part")
    press(page, "Pause the tool")
    sees(page, "Paused by operator")
    site.decide(site.pending()[0])
    eventually(lambda: site.get("/v1/calls", status="held")["items"], "the call to be held")
    press(page, "Resume order_part")
    eventually(lambda: bought(site), "the purchase")
    site.change(agents={"helper": {"fallback": "why-open"}})
    press(page, "Switch helper")
    sees(page, "helper takes no questions")
    press(page.get_by_role("region", name="Agents switched off"), "Restore helper")
    sees(page, "In use. Its fallback is why-open")
    page.get_by_role("link", name="Review").click()
    sees(page, "Stopped by the provider")

    go(page, "Facts")
    page.get_by_role("link", name="220 V").click()
    sees(page, "Rejected")
    page.get_by_role("link", name="Erase").click()
    page.get_by_role("link", name="The whole subject").click()
    page.wait_for_url("**/subject")
    page.get_by_label("cannot be undone").check()
    press(page, "Erase 2 facts")
    sees(page, "No facts in use")

    site.deployment.process("tools").terminate()
    sees(page, "No worker serves the tools queue")
    site.deployment.kill("tools")
    site.start("Why is order 5 still open?")
    go(page, "Queues")
    expect(page.get_by_role("region", name="Open longest")).to_contain_text("read_order waits for a worker")


def test_the_demos_link_opens_on_its_runs_even_with_no_scripts(follow, tmp_path):
    with Terminal("demo", env=clean_environment(TMPDIR=str(tmp_path))) as demo:
        link = re.search(r"http://\S+", demo.until("Ask your own"))[0]
        page = follow(link, java_script_enabled=False)
        page.get_by_role("link", name="Why is work order 742 still open?").click()
        expect(page.get_by_role("region", name="Answer")).to_contain_text("part P-17 has not arrived")
        demo.type("console buyer\n")
        expect(
            follow(re.search(r"http://\S+", demo.until("A link works once"))[0]).locator(".who")
        ).to_contain_text("buyer")
        demo.type(CTRL_D)
        assert demo.exit_status() == 0


def test_going_back_to_a_refused_form_shows_its_page(site, follow):
    page = follow(link_for(site, "operator"))
    page.goto(page.url.replace("/runs", "/sources"))
    page.get_by_label("A run's id").fill("run_typo")
    press(page, "Quarantine its facts")
    expect(page.get_by_label("A run's id")).to_have_accessible_description("There is no such run.")
    expect(page).to_have_url(re.compile("/sources$"))
    go(page, "Runs")
    sees(page, "No runs yet")
    page.go_back()
    sees(page, "Runs in quarantine")


def test_going_back_to_a_batch_adds_no_call_that_arrived_since(site, model, follow):
    park(site, model, order_id="1"), park(site, model, order_id="2")
    page = follow(link_for(site, "buyer"))
    go(page, "Approvals")
    press(page, "Decide together")
    page.wait_for_url(re.compile(r"together\?id="))
    page.get_by_role("link", name="Open it alone").first.click()
    sees(page, "Exact arguments")
    _, late = park(site, model, order_id="3")
    page.go_back()
    sees(page, "Waiting: 2")
    page.reload()
    page.locator("#decision button").click()
    sees(page, "Approved: 2")
    assert [each["id"] for each in site.approvals(status="pending")] == [late["id"]]


def test_a_phone_has_room_for_names_beside_their_buttons(company, follow):
    site = company.site(memory=memory.MEMORY, language="pt-BR")
    page = follow(link_for(site, "operator"), **PHONE)
    page.goto(page.url.replace("/runs", "/sources"))
    press(page, "Quarantine survey")
    sees(page, "Quarantined by operator")
    assert page.locator("#source-survey b").evaluate("name => name.getClientRects().length") == 1
    for entry in page.locator("#sections a").all():
        assert entry.locator("> span").first.bounding_box()["width"] < entry.bounding_box()["width"] - 2
