import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from sayso_workers.sources.base import Succeeded, Uncertain
from tests.integration.sources.support import call, is_gone, server, site, until


def pid_of(source):
    return call(source, "about").result["pid"]


def test_importing_the_pool_does_not_import_the_sdk():
    check = (
        "import sys, sayso_workers.sources.pool; sys.exit('mcp' in sys.modules or 'mcp_types' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_each_tenant_has_one_server_of_its_own(pool, tmp_path):
    def serving(tenant_id):
        return tenant_id, pid_of(pool.get(site(tmp_path, server("unruly")), tenant_id, "erp"))

    with ThreadPoolExecutor(8) as threads:
        servers = set(threads.map(serving, "abababab"))
    assert len(servers) == len({pid for _, pid in servers}) == 2


def test_a_changed_source_is_replaced_and_the_old_one_finishes_its_calls(pool, tmp_path):
    old = pool.get(site(tmp_path, server("unruly")), "a", "erp")
    pid = pid_of(old)
    with ThreadPoolExecutor(1) as threads:
        holding = threads.submit(call, old, "hold")
        until(lambda: "hold" in call(old, "about").result["calls"])
        assert pid_of(pool.get(site(tmp_path, server("unruly", MODE="new")), "a", "erp")) != pid
        call(old, "release")
    assert holding.result() == Succeeded(["released"])
    until(lambda: is_gone(pid))
    assert call(old, "about").transient


def test_pruning_stops_only_what_was_removed(pool, tmp_path):
    config = site(tmp_path, server("unruly"))
    kept, removed = (pid_of(pool.get(config, tenant_id, "erp")) for tenant_id in "ab")
    pool.prune(site(tmp_path, server("unruly"), tenants=["a"]))
    until(lambda: is_gone(removed))
    assert pid_of(pool.get(config, "a", "erp")) == kept


def test_closing_ends_calls_in_flight_and_starts_nothing_more(pool, tmp_path):
    config = site(tmp_path, server("unruly"))
    erp = pool.get(config, "a", "erp")
    with ThreadPoolExecutor(1) as threads:
        holding = threads.submit(call, erp, "hold")
        until(lambda: "hold" in call(erp, "about").result["calls"])
        pool.close()
    assert isinstance(holding.result(), Uncertain)
    assert call(pool.get(config, "b", "erp"), "about").transient


def test_discovery_finds_a_files_own_public_functions(pool, tmp_path):
    (tmp_path / "erp.py").write_text(
        "from functools import cache\nfrom os.path import join\n"
        "class Order: ...\ndef _helper(): ...\ndef stream(): yield\n"
        "@cache\ndef find(order_id: str):\n    'Find an order.'\n"
    )
    stream, find = pool.get(site(tmp_path, {"python": "erp.py"}), "a", "erp").discover()
    assert "it yields" in stream.contract
    assert (find.name, find.contract.description, find.effect_hint) == ("find", "Find an order.", None)


def test_discovery_passes_on_a_servers_hints(pool, tmp_path):
    git = pool.get(site(tmp_path, {"mcp": {"command": ["mcp-server-git"]}}), "a", "erp")
    hints = {offer.name: (offer.effect_hint, offer.idempotent_hint) for offer in git.discover()}
    assert hints["git_log"] == ("read", False)
    assert hints["git_commit"] == ("write", False)
    assert hints["git_add"] == ("write", True)
