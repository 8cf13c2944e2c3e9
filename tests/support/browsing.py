"""Fixtures and steps for tests in Chromium."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = Path("/usr/bin/chromium")
PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


# Not for the session: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM.exists():
        pytest.skip("Not installed: chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def follow(browser):
    """Opens a sign-in link. No page may break its policy, throw, or ask another host for anything."""
    faults = []
    with ExitStack() as contexts:

        def follow(link, **device):
            page = contexts.enter_context(browser.new_context(**device)).new_page()
            page.set_default_timeout(PATIENCE_MS)
            home = link.partition("/console")[0]
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
            page.on("request", lambda sent: sent.url.startswith(f"{home}/") or faults.append(sent.url))
            page.goto(link, wait_until="commit")
            if device.get("java_script_enabled") is False:
                press(page, "Continue as")
            page.wait_for_url("**/console/runs")
            return page

        yield follow
    assert faults == []


def press(within, name):
    within.get_by_role("button", name=name).click()


def go(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def sees(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it is wider than the screen"
