"""`/readyz` on a database that answers reads, and cannot store a question."""

import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.deployment import Deployment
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


def is_unready_once_a_question_is_refused(deployment, no_room):
    token = deployment.sayso("token", "create", "--person", "ana").stdout.split()[0]

    def ask():
        question = {"input": secrets.token_urlsafe(6000)}
        return deployment.http.post("/v1/runs", json=question, headers={"Authorization": f"Bearer {token}"})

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


def test_a_read_only_postgresql(tmp_path, postgres):
    with Redis() as redis:
        deployment = Deployment(tmp_path, postgres, redis, config=CONFIG)
        deployment.commands = {"web": deployment.commands["web"]}
        with deployment:
            name = deployment.variables["database_url"].rpartition("/")[2]
            deployment.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
            others = "pg_stat_activity WHERE datname = :name AND pid <> pg_backend_pid()"
            deployment.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM {others}", name=name)
            assert [deployment.http.get("/readyz").status_code for _ in range(3)] == [503] * 3
            assert "read-only" in deployment.log
