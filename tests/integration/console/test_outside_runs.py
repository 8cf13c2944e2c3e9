"""The page of an outside agent's run."""

import pytest

from tests.integration.console.support import Visitor
from tests.support.outside import Coder, outside_site


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_only_a_questions_run_shows_the_time_left_as_a_sessions_begins_again_with_each_call(company):
    site = outside_site(company)
    session = Coder(site).call("read_order", {"order_id": "742"})["run_id"]
    question = site.ask("Why is order 742 still open?")["id"]
    visitor = Visitor(site, "operator")
    assert ["Deadline" in visitor.read(f"/runs/{run_id}") for run_id in (question, session)] == [True, False]
