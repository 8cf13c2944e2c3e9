from contextlib import closing
from unittest.mock import Mock

import pytest
from structlog.testing import capture_logs

from sayso.runtime import Runtime
from sayso_orchestrator import worker_app
from tests.chaos.stepwise import LEASE_MS, Stepwise, buy_once
from tests.conftest import SET_UPS
from tests.support.deployment import Deployment
from tests.support.servers import Redis
from tests.support.sites import Company


@pytest.fixture(params=SET_UPS)
def stepwise(request, tmp_path, model, slack, monkeypatch):
    """No process is started, and no broker: the test hands out the due work itself."""
    servers = (request.getfixturevalue("postgres"), Redis()) if request.param == "distributed" else ()
    deployment = Deployment(tmp_path, *servers, lease=f"{LEASE_MS}ms")
    deployment.commands = {}
    monkeypatch.setattr(worker_app, "Broker", Mock())
    monkeypatch.setattr(worker_app, "Worker", worker := Mock())
    model.respond = buy_once
    with deployment, capture_logs() as log:
        budget = {"max_cost": 5, "deadline": "1h"}
        site = Company(deployment, tmp_path, model).slack_site(
            slack, approvers={"default": {"channel": None}}, agents={"helper": {"budget": budget}}
        )
        with closing(Runtime.open(deployment.settings)) as runtime, worker_app.running_worker(runtime):
            _, _, leases, *_ = worker.call_args.args
            yield Stepwise(site, slack, model, runtime, leases)
    assert [line for line in log if line["log_level"] == "error"] == []
