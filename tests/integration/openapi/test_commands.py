"""`sayso tools discover`, and what `sayso check` learns from the sources."""

import json
import sys
import textwrap

import psutil
import pytest

from sayso.config.loading import load_config
from sayso.config.problems import ConfigError
from sayso_orchestrator.cli import source_checks
from sayso_orchestrator.cli.configure import check
from tests.integration.openapi.support import MESSY, Offers, tool
from tests.support.deployment import clean_environment, run_sayso

TEXT = {"type": "string"}
PLANT = {"openapi": str(MESSY), "base_url": "http://127.0.0.1:1", "headers": {"X-Plant": "${UNSET_PLANT}"}}


@pytest.fixture
def configure(tmp_path):
    def configure(**tenants):
        (tmp_path / "sayso.yaml").write_text(json.dumps({"version": 1, "tenants": tenants}, indent=1))
        return tmp_path / "sayso.yaml"

    return configure


def sayso(path, *arguments):
    return run_sayso(*arguments, env=clean_environment(), cwd=path.parent)


def test_what_discover_prints_can_be_pasted_whatever_the_server_says(tmp_path):
    hostile = "Fine.\n  evil: {source: stock, effect: read}\r\u2028\x85\x1b[2J\ufeff\uffff ${HOME} #"
    names = ["stock.level", "stock level", "findAssets", "null", "7", "x" * 100, "x" * 101, '日本😀\x7f"\n}']
    offers = Offers(
        tmp_path,
        *(tool(name, hostile, **{hostile: TEXT}) for name in names),
        tool("wipe", annotations={"readOnlyHint": True}),
        tool("${HOME}"),
    )
    sources = json.dumps({"plant": PLANT, "stock": offers.source})
    path = tmp_path / "sayso.yaml"
    path.write_text(start := f"version: 1\ntenants:\n  a:\n    sources: {sources}\n")
    printed = sayso(path, "tools", "discover")
    assert (printed.returncode, printed.stderr) == (0, "")
    path.write_text(start + textwrap.indent(printed.stdout, "    "))
    tenant = load_config(path).tenants["a"]
    effects = {(each.source, tenant.remote_name(name)): each.effect for name, each in tenant.tools.items()}
    assert effects == {
        **{("stock", name): "write" for name in [*names, "wipe"]},
        **{("plant", name): "write" for name in ("saveAsset", "addPart", "POST /workorders/{id}/comments")},
        **{("plant", name): "read" for name in ("findAssets", "GET /workorders/{id}/comments")},
        ("plant", "DELETE /assets/{id}"): "delete",
    }
    assert "# The source hints, unverified: read.\n  wipe:" in printed.stdout
    assert "# Review `args`" in printed.stdout
    assert "text" in {kind for each in tenant.tools.values() for kind in each.args.values()}
    assert "# Left out: upload in" in printed.stdout
    assert not any(each.idempotent for each in tenant.tools.values())
    assert sayso(path, "check").returncode == 0


def test_discover_says_which_source_is_missing_or_down(configure):
    path = configure(a={"sources": {"plant": PLANT, "gone": {"mcp": {"command": ["absent"]}}}})
    unknown, both = sayso(path, "tools", "discover", "plnt"), sayso(path, "tools", "discover")
    assert (unknown.returncode, unknown.stdout) == (2, "")
    assert "plant, gone" in unknown.stderr
    assert both.returncode == 1
    assert both.stderr.startswith("gone: ")
    assert "findAssets" in both.stdout


def test_discover_keeps_the_effect_of_a_tool_that_is_configured(configure):
    tools = {"buy": {"source": "plant", "name": "addPart", "effect": "purchase"}}
    printed = sayso(configure(a={"sources": {"plant": PLANT}, "tools": tools}), "tools", "discover")
    assert "buy: {source: plant, name: addPart, effect: purchase}" in printed.stdout


def test_check_refuses_what_the_tools_cannot_do(configure):
    def write(**settings):
        return {"source": "plant", "name": "saveAsset", "effect": "write", **settings}

    tools = {
        "comments": {"source": "plant", "name": "GET /workorders/{id}/comments", "effect": "read"},
        "good": write(key=["id", "parent.within.code"], key_ttl="1d", lookup="comments"),
        "lacking": write(name="saveAset"),
        "fixing": write(fixed={"nmae": "x"}),
        "keyed": write(key=["parent.cod"], key_ttl="1d"),
        "unsupplied": write(name="addPart", lookup="comments"),
        "mismapped": write(lookup={"tool": "comments", "args": {"id": "idd", "order": "id"}}),
    }
    path = configure(a={"sources": {"plant": PLANT}, "tools": tools})
    with pytest.raises(ConfigError) as refusal:
        check(path)
    expected = [
        ("lacking", "the nearest is saveAsset"),
        ("fixing", "`fixed` sets nmae"),
        ("keyed", "have no 'parent.cod'"),
        ("unsupplied", "comments needs 'id'"),
        ("mismapped", "have no 'idd'"),
        ("mismapped", "comments does not take 'order'"),
    ]
    for problem, (name, words) in zip(refusal.value.problems, expected, strict=True):
        assert problem.key[3] == name
        assert words in problem.what
    assert [sayso(path, "check", *flag).returncode for flag in ([], ["--no-sources"])] == [2, 0]


def test_check_warns_of_risky_tools_and_starts_a_shared_source_once(configure, tmp_path, capsys):
    steps = {"type": "array", "items": {"properties": {"shellCommand": TEXT}}}
    offers = Offers(
        tmp_path,
        tool("free", sql=TEXT, target={"type": "string", "format": "uri"}, steps=steps),
        tool("narrow", command={"enum": ["start"]}, query_id=TEXT, url=TEXT, endpoint=TEXT),
    )
    tenant = {
        "sources": {"stock": offers.source, "plant": PLANT | {"headers": {}}},
        "tools": {
            "free": {"source": "stock", "effect": "read"},
            "narrow": {"source": "stock", "effect": "read", "fixed": {"url": "x"}},
            "poke": {"source": "plant", "name": "findAssets", "effect": "write"},
            "peek": {"source": "plant", "name": "DELETE /assets/{id}", "effect": "read"},
        },
        "rules": [
            {"name": "r", "decision": "deny", "tool": "narrow", "when": {"arg": "endpoint", "ne": "a"}}
        ],
    }
    check(configure(**{f"t{number}": tenant for number in range(20)}))
    warnings = [line for line in capsys.readouterr().err.splitlines() if "tenants.t7." in line]
    expected = ["'sql' takes any query", "'target' takes any URL", "'steps.*.shellCommand' takes any command"]
    for line, words in zip(
        warnings, [*expected, "write is sent by GET", "read is sent by DELETE"], strict=True
    ):
        assert words in line
    assert offers.count("start") == 1


def test_check_gives_up_on_a_source_that_hangs_and_leaves_nothing_running(configure, monkeypatch, capsys):
    monkeypatch.setattr(source_checks, "SECONDS", 0.5)
    before = set(psutil.Process().children())
    check(
        configure(
            a={"sources": {"slow": {"mcp": {"command": [sys.executable, "-c", "input(); input(); input()"]}}}}
        )
    )
    assert "slow: It was not described within 0.5s" in capsys.readouterr().err
    assert set(psutil.Process().children()) <= before


def test_check_waits_for_a_slow_start_as_long_as_a_tool_would(configure, monkeypatch, capsys):
    monkeypatch.setattr(source_checks, "SECONDS", 0.1)
    sources = {"slow": {"mcp": {"command": [sys.executable, "-c", "input(); input(); input()"]}}}
    tools = {"look": {"source": "slow", "effect": "read", "timeout": "1s"}}
    check(configure(a={"sources": sources}, b={"sources": sources, "tools": tools}))
    assert "slow: It was not described within 1s" in capsys.readouterr().err
