"""`sayso serve --only`, beside the rest of an installation."""

import pytest

from tests.support.deployment import Deployment

pytestmark = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


def alone(service, site, folder):
    """It shares the ledger and the configuration."""
    server = Deployment(folder)
    server.env, server.settings = site.deployment.env, site.deployment.settings
    server.commands["web"] += ["--only", service]
    return server


def statuses(server, site):
    headers = {"Authorization": f"Bearer {site.token('operator')}"}
    paths = ("/v1/approvals", "/v1/conflicts", "/v1/runs", "/metrics", "/console/")
    return [server.http.get(path, headers=headers).status_code for path in paths]


def test_the_approval_service_decides_for_the_installation_and_serves_nothing_else(site, tmp_path):
    run = site.start("order the part for 742")
    [approval] = site.pending()
    # A full server would refuse to start without these.
    site.company.change(slack={"bot_token": "${NOT_SET}", "signing_secret": "${NOT_SET}"})
    with alone("approvals", site, tmp_path) as server:
        assert statuses(server, site) == [200, 404, 404, 404, 404]
        server.http.post(
            f"/v1/approvals/{approval['id']}/decision",
            headers={"Authorization": f"Bearer {site.token('buyer')}"},
            json={"verdict": "approve", "digest": approval["digest"]},
        ).raise_for_status()
    assert site.finished(run)["stop_reason"] == "accepted"


def test_the_memory_service_serves_nothing_else(site, tmp_path):
    with alone("memory", site, tmp_path) as server:
        assert statuses(server, site) == [404, 200, 404, 404, 404]
