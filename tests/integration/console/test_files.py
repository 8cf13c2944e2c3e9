"""Attaching files to a question, in Chromium."""

import pytest

from tests.fakes.providers import say
from tests.integration.console.support import link_for
from tests.support.browsing import sees

pytestmark = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


def test_files_go_with_a_question_and_an_unread_one_is_named(site, model, follow):
    stranger = site.deployment.http.post("/console/runs", files={"files": ("a.txt", b"a")})
    assert stranger.status_code == 401
    page = follow(link_for(site, "supervisor"))
    model.script(say("The valve."))
    contents = {"note.txt": b"valve stuck\n" * 200_000, "<b>cut.pdf": b"%PDF-1.4"}
    page.get_by_label("Attach files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in contents.items()]
    )
    page.get_by_label("Your question").fill("What is wrong?")
    page.get_by_label("Your question").press("Enter")
    sees(page, "The valve.")
    sees(page, "<b>cut.pdf")
    sees(page, "it is damaged")
    assert "valve stuck" in model.requests[0].text
