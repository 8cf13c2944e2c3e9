"""The `sayso` command, as a newcomer and an operator use it."""

import hashlib
import json
import re
import socket
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from sayso_orchestrator.cli import configure
from tests.acceptance.terminal import CTRL_C, Terminal
from tests.support.deployment import clean_environment, run_sayso

QUESTION = "Why is order 742 still open?"
on_one_set_up = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def checked(done, status):
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return done


@pytest.fixture
def sayso(tmp_path):
    """Runs a command in an empty folder, and expects an exit status."""

    def run(status, *arguments, **variables):
        return checked(run_sayso(*arguments, env=clean_environment(**variables), cwd=tmp_path), status)

    return run


@pytest.fixture
def starter(tmp_path):
    configure.init(tmp_path / "sayso.yaml")


def test_the_version_is_printed_with_no_configuration(sayso):
    assert sayso(0, "--version").stdout == f"sayso {version('sayso')}\n"


@pytest.mark.usefixtures("real_starts")
def test_a_newcomer_gets_from_an_empty_folder_to_an_answer(sayso):
    assert "sayso init" in sayso(2, "ask", QUESTION).stderr
    assert f'sayso ask "{QUESTION}"' in sayso(0, "init").stdout
    assert "is valid" in sayso(0, "check").stdout

    plain = sayso(0, "ask", QUESTION)
    assert plain.stdout == "Order 742 is open. Part P-17 has not arrived.\n"
    assert "step 1: read_order(order_id 742)" in plain.stderr
    assert "Sources: erp read_order" in plain.stderr
    run = json.loads(sayso(0, "ask", "order 741", "--json").stdout)
    assert (run["stop_reason"], run["steps"]) == ("accepted", 2)
    assert run["answer"] == "Order 741 is closed. The belt was replaced."

    assert QUESTION in sayso(2, "ask", "What can you do?").stderr
    assert "The configuration has: me." in sayso(2, "ask", QUESTION, "--person", "you").stderr


def test_a_run_that_ends_badly_exits_1_and_a_mistake_in_the_file_exits_2(sayso, starter, tmp_path):
    config = tmp_path / "sayso.yaml"
    config.write_text(config.read_text().replace("max_steps: 5", "max_steps: 1"))
    stopped = sayso(1, "ask", QUESTION)
    assert "I stopped because" in stopped.stdout
    assert "Part P-17 has not arrived." in stopped.stdout

    config.write_text(config.read_text().replace("effect: read", "efect: read"))
    assert re.search(r"sayso\.yaml:\d+: .*Did you mean 'effect'", sayso(2, "check").stderr)


def test_a_tools_text_cannot_drive_the_terminal(starter, tmp_path):
    tools = tmp_path / "erp_tools.py"
    tools.write_text(tools.read_text().replace("Part P-17", r"\x1b[2J\x1b]0;title\x07\x9b1A\rPart P-17"))
    with Terminal("ask", QUESTION, env=clean_environment(), cwd=tmp_path) as terminal:
        assert terminal.exit_status() == 0
        assert r"Order 742 is open. \x1b[2J\x1b]0;title\x07\x9b1A\rPart" in terminal.screen
        assert not re.search("[\x1b\x07\x9b]", terminal.screen)


def test_what_is_wrong_with_the_surroundings_is_named(sayso, starter):
    with socket.socket() as ours:
        # Bound but not yet listening, it refuses connections, and nothing else can take its port.
        ours.bind(("127.0.0.1", 0))
        port = ours.getsockname()[1]
        database = {"SAYSO_DATABASE_URL": f"postgresql://sayso:hunter2@127.0.0.1:{port}/sayso"}
        assert "SAYSO_SECRET_KEY is required" in sayso(2, "ask", QUESTION, **database).stderr
        for command in (["ask", QUESTION], ["migrate"]):
            refusal = sayso(2, *command, **database, SAYSO_SECRET_KEY="a key for tests only").stderr
            assert "The database is unavailable" in refusal
            assert "hunter2" not in refusal
        ours.listen()
        assert f"port {port}: Address already in use" in sayso(2, "serve", "--port", str(port)).stderr


def test_postgresql_is_migrated_on_request_and_only_once(sayso, starter, postgres):
    database = {"SAYSO_DATABASE_URL": postgres.new_database(), "SAYSO_SECRET_KEY": "a key for tests only"}
    assert "Run `sayso migrate`" in sayso(2, "ask", QUESTION, **database).stderr
    assert "Upgraded the schema" in sayso(0, "migrate", **database).stdout
    assert "already at" in sayso(0, "migrate", **database).stdout
    assert "Order 742 is open." in sayso(0, "ask", QUESTION, **database).stdout


@on_one_set_up
def test_a_token_is_shown_once_stored_hashed_and_stops_working_when_revoked(site):
    deployment = site.deployment
    printed = checked(deployment.sayso("token", "create", "--person", "buyer"), 0).stdout
    assert re.fullmatch(r"\S{40,}\n", printed)
    token = printed.strip()

    def status():
        return deployment.http.get("/v1/runs", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status() == 200
    (row,) = deployment.sql("SELECT * FROM tokens WHERE tenant = :tenant", tenant=site.name)
    assert row["hash"] == hashlib.sha256(token.encode()).hexdigest()
    # In another process, because closing a SQLite file here would drop this process's locks on it.
    assert subprocess.run(["grep", "-rqF", token, Path(deployment.folder, "data")]).returncode == 1

    token_id, *listed = checked(deployment.sayso("token", "list"), 0).stdout.split()
    assert (token_id, listed[:2], listed[-1]) == (row["id"], [site.name, "buyer"], "live")
    assert "sayso token list" in checked(deployment.sayso("token", "revoke", "tok_none"), 2).stderr
    checked(deployment.sayso("token", "revoke", token_id), 0)
    assert status() == 401


def asking(site, question):
    return Terminal("ask", question, "--thread", "t", env=site.deployment.env)


def test_the_main_story_beside_a_running_deployment(site):
    def approvals(status, *arguments, person="buyer"):
        return checked(site.deployment.sayso("approvals", *arguments, "--person", person), status)

    why = checked(site.deployment.sayso("ask", "Why is work order 742 still open?", "--thread", "t"), 0)
    assert "Part P-17 has not arrived." in why.stdout

    with asking(site, "Order the part for 742") as supervisor:
        hint = supervisor.until("--person")
        (approval,) = json.loads(approvals(0, "list", "--json").stdout)
        assert f"sayso approvals approve {approval['id']}" in hint
        assert site.erp.requests("order_part") == []
        approvals(0, "approve", approval["id"], "--digest", approval["digest"])
        assert supervisor.exit_status() == 0
        assert "Ordered as PO-742-P-17." in supervisor.screen
    assert "closed" in approvals(1, "approve", approval["id"], "--digest", approval["digest"]).stderr
    assert len(site.erp.requests("order_part")) == 1


@on_one_set_up
def test_an_approver_reads_the_call_before_deciding_and_may_reject_it(site):
    deployment, run = site.deployment, site.start("Order the part for 742")
    (approval,) = site.pending()
    listed = checked(deployment.sayso("approvals", "list", "--person", "buyer"), 0).stdout
    assert all(part in listed for part in (approval["id"], approval["digest"], 'part_id: "P-17"'))

    unread = deployment.sayso("approvals", "approve", approval["id"], "--person", "buyer", stdin="y\n")
    assert "--digest" in checked(unread, 2).stderr
    rejection = ("approvals", "reject", approval["id"], "--person", "buyer", "--reason", "Too dear.")
    with Terminal(*rejection, env=deployment.env) as buyer:
        assert 'part_id: "P-17"' in buyer.until("Reject? [y/N]")
        buyer.type("y\n")
        assert buyer.exit_status() == 0
    assert site.finished(run)["stop_reason"] == "approval_denied"
    assert site.erp.requests("order_part") == []


@on_one_set_up
def test_ctrl_c_cancels_the_run(site):
    with asking(site, "Order the part for 742") as supervisor:
        supervisor.until("--person")
        supervisor.type(CTRL_C)
        assert supervisor.exit_status() == 1
    assert [approval["status"] for approval in site.approvals()] == ["withdrawn"]


@on_one_set_up
def test_ask_takes_over_the_workers_when_the_process_that_ran_them_leaves(site):
    with asking(site, "Order the part for 742") as supervisor:
        supervisor.until("--person")
        (approval,) = site.pending()
        site.deployment.kill()
        decision = ("approve", approval["id"], "--digest", approval["digest"], "--person", "buyer")
        checked(site.deployment.sayso("approvals", *decision), 0)
        assert supervisor.exit_status() == 0
    assert len(site.erp.requests("order_part")) == 1
