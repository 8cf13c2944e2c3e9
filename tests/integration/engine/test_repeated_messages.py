"""Every task message is delivered three times, by a real worker on a real broker."""

from contextlib import ExitStack, closing

import pytest

from sayso.db import schema
from sayso.db.engine import open_engine
from sayso.db.paging import Window
from sayso.runtime import Runtime
from sayso_approvals.service import Decision, decide
from sayso_approvals.views import read_page
from sayso_orchestrator.runs.start import Question, start_run
from sayso_orchestrator.runs.views import view_of
from sayso_orchestrator.worker_app import running_worker
from tests.conftest import SET_UPS
from tests.fakes.providers import call, say
from tests.support.deployment import Deployment
from tests.support.servers import Redis
from tests.support.sites import Company
from tests.support.waiting import eventually


@pytest.mark.parametrize("set_up", SET_UPS)
def test_three_deliveries_have_one_effect_and_one_charge(request, set_up, tmp_path, model):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    model.script(
        call("read_order", {"order_id": "742"}, **usage),
        call("order_part", {"order_id": "742", "part_id": "P-17"}, **usage),
        say("Ordered.", **usage),
    )
    with ExitStack() as running:
        servers = (
            (request.getfixturevalue("postgres"), running.enter_context(Redis()))
            if set_up != "embedded"
            else ()
        )
        # Its processes stay unstarted: the worker runs in this one, where its publishing can be tripled.
        deployment = Deployment(tmp_path, *servers)
        site = Company(deployment, tmp_path, model).site()
        schema.migrate(engine := open_engine(deployment.settings))
        engine.dispose()
        runtime = running.enter_context(closing(Runtime.open(deployment.settings)))
        worker = running.enter_context(running_worker(runtime))
        worker._leases.tasks = []  # with no hand-over, every job comes by message
        publish, delivered = runtime.ledger.publish, []
        runtime.ledger.publish = lambda wake_ups: (publish(wake_ups * 3), delivered.extend(wake_ups))

        supervisor, buyer = (runtime.actor(site.name, person) for person in ("supervisor", "buyer"))
        run, _ = start_run(runtime, supervisor, Question("Buy it."))
        (approval,) = eventually(lambda: read_page(runtime, buyer, Window(10), None).items)
        decide(runtime, buyer, approval.id, Decision(verdict="approve", digest=approval.digest), "api")
        eventually(lambda: view_of(runtime, supervisor, run.id).stop_reason)
        view = view_of(runtime, supervisor, run.id)

    assert len(delivered) >= 5
    assert (view.stop_reason, view.steps, len(model.requests)) == ("accepted", 3, 3)
    assert view.cost == 3 * (1000 * 3 + 100 * 15) / 1e6
    assert [request["tool"] for request in site.erp.requests()] == ["read_order", "order_part"]
