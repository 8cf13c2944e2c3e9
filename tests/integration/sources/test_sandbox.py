import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sayso_workers.sources.base import SourceUnavailable
from tests.fakes import providers
from tests.integration.sources.support import SERVERS, call, is_gone, server, site, until

UNRULY = str(SERVERS / "unruly.py")
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="Not installed: bubblewrap")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def sandboxes():
    return [child.pid for child in psutil.Process().children() if child.name() == "bwrap"]


def boxed(read=(), write=()):
    return server("unruly") | {"sandbox": {"read": [UNRULY, *map(str, read)], "write": [*map(str, write)]}}


@needs_bubblewrap
def test_a_sandboxed_server_gets_no_network_no_other_file_and_no_environment(company, model, tmp_path, port):
    (outside := tmp_path / "payroll.txt").write_text("salaries")
    files = [str(outside), str(company.deployment.variables["config"])]
    arguments = {"port": port, "read": files, "write": []}
    tenant = company.site(
        sources={"boxed": boxed(), "loose": server("unruly")},
        tools={name: {"source": name, "name": "pry", "effect": "read"} for name in ("boxed", "loose")},
        agents={"helper": {"tools": ["boxed", "loose"]}},
    )
    model.script(
        providers.call("boxed", arguments), providers.call("loose", arguments), providers.say("Done.")
    )
    assert tenant.ask()["stop_reason"] == "accepted"
    inside, control = (
        json.loads(text[text.index("{") : text.rindex("}") + 1]) for text in model.requests[-1].tool_results
    )
    assert (control["connected"], control["read"][files[0]]) == (True, "salaries")
    assert control["read"][files[1]]
    assert (inside["connected"], inside["read"]) == (None, dict.fromkeys(files))
    assert set(inside["env"]) <= {"HOME", "LANG", "LC_ALL", "LC_CTYPE", "PATH", "PWD", "TZ"}
    assert "SAYSO_CONFIG" not in control["env"]
    assert (inside["processes"], int(inside["capabilities"], 16)) == (2, 0)


@needs_bubblewrap
def test_listed_paths_are_shown_as_listed_and_private_folders_inside_them_are_not(
    pool, tmp_path, monkeypatch, port
):
    folder = tmp_path / "shown/site"
    for name in ("manual", "site/sayso.yaml", "site/work/draft", "site/work/data/ledger"):
        (tmp_path / "shown" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shown" / name).write_text("original")
    (tmp_path / "link").symlink_to("shown")
    monkeypatch.setenv("SAYSO_DATA_DIR", str(folder / "work/data"))
    erp = pool.get(site(folder, boxed(read=[tmp_path / "link"], write=["work"])), "a", "erp")
    shown = [str(tmp_path / "link/manual"), "work/draft"]
    scratch = tmp_path / "scratch"
    found = call(
        erp, "pry", port=port, read=[*shown, "sayso.yaml", "work/data/ledger"], write=[*shown, str(scratch)]
    ).result
    assert [path for path, text in found["read"].items() if text] == shown
    assert shown[0] not in found["wrote"]
    assert (folder / "work/draft").read_text() == "changed"
    assert not scratch.exists()


@needs_bubblewrap
def test_an_installed_server_needs_no_paths_and_outlives_the_thread_that_started_it(pool, tmp_path):
    clock = pool.get(site(tmp_path, {"mcp": {"command": ["mcp-server-time"]}, "sandbox": True}), "a", "erp")
    with ThreadPoolExecutor(1) as threads:
        threads.submit(clock.discover).result()
    started = sandboxes()
    assert call(clock, "get_current_time", timezone="Asia/Tokyo").result["timezone"] == "Asia/Tokyo"
    assert sandboxes() == started != []


@needs_bubblewrap
def test_a_sandbox_dies_with_its_worker(tmp_path):
    script = (
        "import pathlib, sys; from tests.integration.sources.support import call, site;"
        "from sayso_workers.sources.pool import SourcePool;"
        f"call(SourcePool().get(site(pathlib.Path({str(tmp_path)!r}), {boxed()!r}), 'a', 'erp'), 'deaf');"
        "print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=SERVERS.parents[2], **pipes) as worker:
        worker.stdout.readline()
        family = psutil.Process(worker.pid).children(recursive=True)
        assert "sleep" in [each.name() for each in family]
        worker.kill()
    until(lambda: all(is_gone(each.pid) for each in family))


@needs_bubblewrap
@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ({"read": ["absent"]}, "absent, which does not exist"),
        ({"read": ["work/link"], "write": ["work"]}, "can change"),
    ],
)
def test_a_path_that_cannot_be_shown_safely_is_refused(pool, tmp_path, paths, message):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/link").symlink_to(tmp_path)
    with pytest.raises(SourceUnavailable, match=message):
        pool.get(site(tmp_path, boxed(**paths)), "a", "erp").discover()


def test_without_a_working_bubblewrap_the_server_is_not_started(pool, tmp_path, monkeypatch):
    source = {"mcp": {"command": [sys.executable, "-c", "open('started', 'w')"]}, "sandbox": {}}
    erp = pool.get(site(tmp_path, source), "a", "erp")
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    assert "bubblewrap is not installed" in call(erp, "about").message
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1"
    )
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(SourceUnavailable, match=r"(?s)in its bubblewrap sandbox.*No permissions"):
        erp.discover()
    assert not (tmp_path / "started").exists()
