"""`/readyz` on a database that cannot store a question."""

import secrets
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.deployment import Deployment
from tests.support.link import Link
from tests.support.servers import Redis
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

AGENT = {"script": [{"answer": "Done."}], "budget": BUDGET}
CONFIG = {"version": 1, "tenants": {"site": {"people": {"ana": {}}, "agents": {"clerk": AGENT}}}}


@pytest.fixture
def small_disk():
    folder = Path(tempfile.mkdtemp(prefix="sayso-disk-"))
    try:
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], capture_output=True
        ).returncode:
            pytest.skip("Mounting a small file system takes root.")
        yield folder
        subprocess.run(["umount", "--lazy", folder], check=True)
    finally:
        folder.rmdir()


@contextmanager
def filled(folder):
    with suppress(OSError), (filler := folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    yield
    filler.unlink()


def asker(deployment):
    token = deployment.sayso("token", "create", "--person", "ana").stdout.split()[0]

    def ask():
        question = {"input": secrets.token_urlsafe(6000)}
        return deployment.http.post("/v1/runs", json=question, headers={"Authorization": f"Bearer {token}"})

    return ask


def is_unready_once_a_question_is_refused(deployment, no_room):
    ask = asker(deployment)
    assert ask().is_success
    with no_room:
        eventually(lambda: ask().status_code == 503, "the room to run out")
        assert [deployment.http.get("/readyz").status_code for _ in range(3)] == [503] * 3
        assert deployment.http.get("/healthz").is_success
    assert deployment.http.get("/readyz").is_success
    assert ask().is_success
    assert [row["tenant"] for row in deployment.sql("SELECT DISTINCT tenant FROM runs")] == ["site"]


def test_sqlite_on_a_full_disk(tmp_path, small_disk):
    (tmp_path / "data").symlink_to(small_disk)
    with Deployment(tmp_path, config=CONFIG) as deployment:
        is_unready_once_a_question_is_refused(deployment, filled(small_disk))


def test_postgresql_on_a_full_disk(tmp_path, small_disk, postgres):
    """Only the tables are on it. Without room for its log, the server would stop."""
    with Redis() as redis:
        deployment = Deployment(tmp_path, postgres, redis, config=CONFIG)
        deployment.commands = {"web": deployment.commands["web"]}
        name = deployment.variables["database_url"].rpartition("/")[2]
        (space := small_disk / "space").mkdir(mode=0o700)
        shutil.chown(space, postgres._folder.stat().st_uid)
        with psycopg.connect(postgres.new_database(), autocommit=True) as admin:
            admin.execute(f"CREATE TABLESPACE {name} LOCATION '{space}'")
            admin.execute(f"ALTER DATABASE {name} SET TABLESPACE {name}")
            try:
                with deployment:
                    is_unready_once_a_question_is_refused(deployment, filled(small_disk))
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
                admin.execute(f"DROP TABLESPACE {name}")


def test_a_database_that_refuses_new_runs(deployment):
    if deployment.postgres:
        refuse = "ALTER TABLE runs ADD CONSTRAINT refusal CHECK (false) NOT VALID"
        accept = "ALTER TABLE runs DROP CONSTRAINT refusal"
    else:
        refuse = "CREATE TRIGGER refusal BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'no'); END"
        accept = "DROP TRIGGER refusal"
    deployment.sql(refuse)
    try:
        assert deployment.http.get("/readyz").status_code == 503
    finally:
        deployment.sql(accept)
    assert deployment.http.get("/readyz").is_success


@contextmanager
def read_only(deployment):
    name = deployment.variables["database_url"].rpartition("/")[2]
    deployment.postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    deployment.postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    )
    yield
    deployment.postgres.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")


@pytest.fixture
def web_alone(tmp_path, postgres):
    with Redis() as redis:
        deployment = Deployment(tmp_path, postgres, redis, config=CONFIG)
        deployment.commands = {"web": deployment.commands["web"]}
        yield deployment


def test_a_read_only_postgresql(web_alone):
    with web_alone as deployment:
        ask = asker(deployment)
        with read_only(deployment):
            assert [deployment.http.get("/readyz").status_code for _ in range(3)] == [503] * 3
            assert [ask().status_code for _ in range(3)] == [503] * 3
            assert "read-only" in deployment.log
        # A pooler may still have sessions that began read-only. Each fails once.
        eventually(lambda: deployment.http.get("/readyz").is_success, "readiness")
        eventually(lambda: ask().is_success, "a question to be stored")


def test_a_frozen_postgresql_while_questions_hold_every_thread(web_alone):
    """Connections wait for ever here, so only the check's own limit can bring the answer."""
    url = web_alone.variables["database_url"]
    with Link(urlsplit(url).port) as link, ThreadPoolExecutor(60) as askers:
        web_alone.extra_env["web"] = {"SAYSO_DATABASE_URL": f"{link.in_url(url)}?connect_timeout=600"}
        with web_alone as deployment:
            ask = asker(deployment)
            link.silence()
            questions = [askers.submit(ask) for _ in range(50)]
            checks = [askers.submit(deployment.http.get, "/readyz") for _ in range(5)]
            assert [check.result().status_code for check in checks] == [503] * 5
            assert "no answer in 4 s" in deployment.log
            assert deployment.http.get("/healthz").is_success
            link.mend()
            assert {question.result().status_code for question in questions} <= {201, 202, 503}
            eventually(lambda: deployment.http.get("/readyz").is_success, "readiness")
