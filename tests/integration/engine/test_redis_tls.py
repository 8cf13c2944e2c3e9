"""`rediss://`, against a real Redis whose certificate is for 127.0.0.1 and from a private authority."""

import pytest

from tests.support.certificates import issue_certificate
from tests.support.launching import clean_environment, run_sayso, start_sayso
from tests.support.servers import Redis, free_port, missing_binaries
from tests.support.waiting import eventually

CONFIG = """
version: 1
tenants:
  site:
    people: {ana: {}}
    agents: {clerk: {script: [{answer: Done.}], budget: {max_steps: 2, deadline: 1m, max_cost: 1}}}
"""


class RedisWithTls(Redis):
    def _prepare(self):
        super()._prepare()
        self.tls_port, self.authority = free_port(), issue_certificate(self._folder)

    def _command(self):
        tls = f"--tls-port {self.tls_port} --tls-cert-file server.pem --tls-key-file server.key"
        return [*super()._command(), *tls.split(), "--tls-auth-clients", "no"]


@pytest.fixture(scope="module")
def redis():
    if reason := missing_binaries():
        pytest.skip(reason)
    with RedisWithTls() as server:
        yield server


@pytest.mark.parametrize(
    ("url", "trusted_by_the_system", "refusal"),
    [
        ("rediss://127.0.0.1:{port}/0", False, "certificate verify failed"),
        ("rediss://localhost:{port}/0", True, "Hostname mismatch"),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={authority}", False, None),
    ],
    ids=["an unknown authority", "another host's certificate", "a named authority"],
)
def test_a_worker_talks_only_to_a_redis_that_proves_itself(
    redis, tmp_path, url, trusted_by_the_system, refusal
):
    (tmp_path / "sayso.yaml").write_text(CONFIG)
    env = clean_environment(SAYSO_BROKER_URL=url.format(port=redis.tls_port, authority=redis.authority))
    env |= {"SSL_CERT_FILE": str(redis.authority)} if trusted_by_the_system else {}
    with (log := tmp_path / "log.txt").open("wb") as stream:
        worker = start_sayso("worker", env=env, cwd=tmp_path, log=stream)
    try:
        if refusal:
            eventually(lambda: refusal in log.read_text(), "the worker to refuse Redis", timeout=20)
        else:
            eventually(lambda: "worker started" in log.read_text())
            assert run_sayso("ask", "Hello", env=env, cwd=tmp_path).stdout == "Done.\n"
    finally:
        worker.kill()
        worker.wait()


def test_a_misspelt_check_is_refused_and_not_turned_off(tmp_path):
    env = clean_environment(SAYSO_BROKER_URL="rediss://127.0.0.1:1/0?ssl_cert_reqs=REQUIRED")
    assert "ssl_cert_reqs must be" in run_sayso("worker", env=env, cwd=tmp_path).stderr
