"""`sayso worker --health-port`."""

import httpx2
import pytest

from tests.support.deployment import Deployment
from tests.support.link import Link
from tests.support.servers import Redis, free_port
from tests.support.sites import Company
from tests.support.waiting import eventually


@pytest.fixture
def deployment(tmp_path, postgres):
    with Redis() as redis:
        deployment = Deployment(tmp_path, postgres, redis)
        deployment.health_port = free_port()
        deployment.commands["tools"] += ["--health-port", str(deployment.health_port)]
        yield deployment


def status(deployment, path):
    return deployment.http.get(f"http://127.0.0.1:{deployment.health_port}{path}").status_code


def test_a_worker_with_a_frozen_database_is_alive_and_not_ready(deployment, postgres):
    with Link(postgres.port) as link:
        url = link.in_url(deployment.variables["database_url"])
        deployment.extra_env["tools"] = {"SAYSO_DATABASE_URL": url}
        with deployment:
            assert status(deployment, "/readyz") == 200
            assert {status(deployment, path) for path in ("/metrics", "/docs", "/v1/runs")} == {404}
            link.silence()
            assert (status(deployment, "/readyz"), status(deployment, "/healthz")) == (503, 200)
            link.mend()
            eventually(lambda: status(deployment, "/readyz") == 200, "readiness")


def test_a_draining_worker_is_alive_and_not_ready(deployment, tmp_path, model):
    with deployment:
        site = Company(deployment, tmp_path, model).site()
        site.erp.switch("stall", "order_part")
        buying = site.start("order the part for 742")
        site.decide(*site.pending())
        site.erp.wait_until("stalled", "order_part")
        deployment.process("tools").terminate()
        eventually(lambda: "draining" in deployment.log, "the worker to drain")
        assert (status(deployment, "/readyz"), status(deployment, "/healthz")) == (503, 200)
        site.erp.restore()
        assert deployment.process("tools").wait(60) == 0
        assert site.finished(buying)["stop_reason"] == "accepted"
        with pytest.raises(httpx2.ConnectError):
            status(deployment, "/healthz")


def test_a_worker_whose_port_is_taken_says_so_and_takes_no_work(deployment):
    deployment.commands = {"tools": deployment.commands["tools"]}
    with deployment:
        refused = deployment.sayso(*deployment.commands["tools"])
    assert (refused.returncode, "Cannot listen on 127.0.0.1" in refused.stderr) == (2, True)
    assert "worker started" not in refused.stderr
