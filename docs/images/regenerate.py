"""Takes the screenshots beside this file from a real `sayso demo`: `python -m docs.images.regenerate`."""

import re
import tempfile
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, Page, expect, sync_playwright

from tests.acceptance.terminal import CTRL_D, Terminal
from tests.support.deployment import clean_environment

_HERE = Path(__file__).parent
_PATIENCE_MS = 60_000


def _signed_in(browser: Browser, demo: Terminal, person: str) -> Page:
    demo.type(f"console {person}\n")
    page = browser.new_page(viewport={"width": 1180, "height": 720})
    page.set_default_timeout(_PATIENCE_MS)
    page.goto(re.findall(r"http://\S+", demo.until("A link works once"))[0], wait_until="commit")
    page.wait_for_url("**/console/runs")
    return page


def _open(page: Page, section: str) -> None:
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def _ask(page: Page, question: str, until: str) -> str:
    """Return the run's address."""
    _open(page, "Runs")
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")
    page.wait_for_url("**/runs/run_*")
    expect(page.get_by_role("main")).to_contain_text(until)
    return page.url


def _capture(page: Page, name: str, theme: Literal["light", "dark"]) -> None:
    page.emulate_media(color_scheme=theme)
    page.mouse.move(0, 0)
    page.screenshot(path=_HERE / name)


def main() -> None:
    expect.set_options(timeout=_PATIENCE_MS)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Terminal("demo", env=clean_environment(TMPDIR=scratch)) as demo,
        sync_playwright() as playwright,
    ):
        demo.until("The attack failed")  # in two waits, as the whole tour may outlast one
        demo.until("Ask your own")
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        supervisor, buyer, operator = (
            _signed_in(browser, demo, person) for person in ("supervisor", "buyer", "operator")
        )
        purchase = _ask(supervisor, "Order the part for 742", "waits for approvers")
        _open(operator, "Attention")
        operator.get_by_label("A tool to pause").select_option("list_orders")
        operator.get_by_role("button", name="Pause the tool").click()
        expect(operator.get_by_role("main")).to_contain_text("Paused by operator")
        _ask(supervisor, "Which work orders are open?", "is held by a pause")
        _open(operator, "Queues")
        operator.wait_for_url("**/queues")
        _capture(operator, "console-queues.png", "dark")

        _open(buyer, "Approvals")
        buyer.get_by_role("link", name="Buy a spare part").click()
        buyer.get_by_role("button", name="Approve", exact=True).click()
        supervisor.goto(purchase)
        expect(supervisor.get_by_role("region", name="Answer")).to_be_visible()
        _capture(supervisor, "console-run.png", "light")
        demo.type(CTRL_D)
        demo.exit_status()


if __name__ == "__main__":
    main()
