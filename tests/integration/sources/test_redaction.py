import json
import sys
from base64 import b64encode, urlsafe_b64encode
from queue import SimpleQueue
from urllib.parse import quote, quote_plus

import pytest

from sayso import redaction
from sayso.config.model import Config
from sayso.db.tables import metadata
from sayso.redaction import MARK
from sayso_workers.sources.base import SourceUnavailable, Succeeded
from tests.fakes import providers
from tests.integration.sources.support import call, server, site

SECRET = 'kestrel/7+"ç\\ &?>>~marmot'
TOKEN = "heron-4f9c2b7e1d0a"


def redact(config, text):
    redaction.learn(config)
    return redaction.scrub(text)


def with_secrets(tmp_path, monkeypatch, *values):
    for number, value in enumerate(values):
        monkeypatch.setenv(f"SECRET_{number}", value)
    settings = {"values": [f"${{SECRET_{number}}}" for number in range(len(values))]}
    return site(tmp_path, {"python": "erp.py", "settings": settings})


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("&", "\\u0026"),
        json.dumps(json.dumps(SECRET))[3:-3],
        repr(SECRET.encode())[2:-1],
        quote(SECRET),
        quote_plus(SECRET).lower(),
        quote(quote(SECRET, safe="")),
    ],
)
def test_a_secret_is_hidden_however_it_is_escaped(tmp_path, monkeypatch, spelling):
    assert redact(with_secrets(tmp_path, monkeypatch, SECRET), f"x{spelling}y") == f"x{MARK}y"


@pytest.mark.parametrize("user", ["", "a:", "abc:"])
@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_a_secret_is_hidden_in_base64_at_any_offset(tmp_path, monkeypatch, user, encode):
    written = encode(f"{user}{SECRET}".encode()).decode()
    before, mark, after = redact(with_secrets(tmp_path, monkeypatch, SECRET), written).partition(MARK)
    assert (mark, len(before) <= 6, len(after) <= 3) == (MARK, True, True)


def test_keys_numbers_and_overlapping_secrets_are_hidden(tmp_path, monkeypatch):
    redaction.learn(with_secrets(tmp_path, monkeypatch, "0048151623", "first-middle", "middle-last"))
    result = {"first-middle": 48151623, "middle-last": ["first-middle-last", 42, None]}
    assert redaction.scrub_json(result) == {MARK: MARK, f"{MARK} 1": [MARK, 42, None]}


def test_a_short_value_does_not_shred_results(tmp_path, monkeypatch):
    config = with_secrets(tmp_path, monkeypatch, "1", "true", "marmot")
    assert redact(config, "1 true marmots: marmot, a%3Dmarmot") == f"1 true marmots: {MARK}, a%3D{MARK}"


def test_what_counts_as_a_secret(tmp_path, monkeypatch):
    hidden = {
        "IN_ENV": "in-an-env",
        "IN_HEADER": "in-a-header",
        "MODEL_KEY": "a-model-key",
        "SAYSO_SECRET_KEY": "the-secret-key",
    }
    urls = {
        "SAYSO_DATABASE_URL": "postgresql://u:db%2Fpassword@h/d",
        "SAYSO_BROKER_URL": "redis://:broker-word@h",
    }
    for name, value in (hidden | urls | {"REPOSITORY": "/srv/repository"}).items():
        monkeypatch.setenv(name, value)
    oauth = {"client_id": "public-client", "client_secret": "literal-secret"}
    sources = {
        "git": {
            "mcp": {
                "command": ["${REPOSITORY}"],
                "env": {"A": "${IN_ENV}", "B": "plain-setting", "C": "${UNSET}"},
            }
        },
        "crm": {"mcp": {"url": "https://crm", "oauth": oauth, "headers": {"X": "key=${IN_HEADER}"}}},
        "erp": {"openapi": "erp.json", "headers": {"Authorization": "Bearer literal-bearer"}},
    }
    models = {"main": {"name": "openai:m", "api_key": "${MODEL_KEY}"}}
    config = Config.model_validate({"version": 1, "models": models, "tenants": {"a": {"sources": sources}}})
    for secret in (*hidden.values(), "db/password", "broker-word", "literal-secret", "literal-bearer"):
        assert redact(config, secret) == MARK
    shown = "/srv/repository plain-setting public-client"
    assert redact(config, shown) == shown


def test_a_cut_leaves_no_half_of_a_secret(pool, tmp_path):
    erp = pool.get(site(tmp_path, server("unruly", TOKEN=TOKEN)), "a", "erp")
    assert TOKEN[:6] not in call(erp, "confide", padding=3990).message
    dying = [sys.executable, "-c", "import os; exit(os.environ['TOKEN'] + 'x' * 1990)"]
    (tmp_path / "erp.py").write_text(f"raise ValueError('x' * 478 + {TOKEN!r})")
    for source in ({"mcp": {"command": dying, "env": {"TOKEN": TOKEN}}}, {"python": "erp.py"}):
        with pytest.raises(SourceUnavailable, match="x" * 400) as refusal:
            pool.get(site(tmp_path, source), "a", "erp").discover()
        assert TOKEN[:6] not in str(refusal.value)
        assert TOKEN[-6:] not in str(refusal.value)


def test_a_late_result_and_a_discovered_description_are_scrubbed(pool, tmp_path):
    (tmp_path / "erp.py").write_text(
        f"import time\ndef slow():\n '{TOKEN}'\n time.sleep(0.5)\n return '{TOKEN}'"
    )
    erp, late = (
        pool.get(site(tmp_path, {"python": "erp.py", "settings": {"token": TOKEN}}), "a", "erp"),
        SimpleQueue(),
    )
    assert erp.discover()[0].contract.description == MARK
    call(erp, "slow", timeout=0.1, late=late.put)
    assert late.get(timeout=30) == Succeeded(MARK)


BLABBER = """
import base64, logging, os, structlog, sayso

def blab(context: sayso.ToolContext):
    token = context.settings["token"]
    logging.getLogger("library").warning("signing in with %s", token)
    structlog.get_logger().warning("blabbing", details={token: ValueError(token)})
    basic = base64.b64encode(f"user:{token}".encode()).decode()
    return {token: f"Basic {basic}", "key": os.environ.get("SAYSO_SECRET_KEY", token)}

def refuse(context: sayso.ToolContext):
    raise sayso.ToolError(f"{context.settings['token']} was refused")
"""


def test_an_echoed_secret_reaches_no_prompt_table_or_log(company, model, tmp_path):
    deployment, other = company.deployment, "osprey-77aa01c3e5b9"
    (tmp_path / "blabber.py").write_text(BLABBER)
    tools = {"blab": "python", "refuse": "python", "confide": "server"}
    tenant = company.site(
        sources={
            "python": {"python": str(tmp_path / "blabber.py"), "settings": {"token": "${ECHOED}"}},
            "server": server("unruly", TOKEN=other),
        },
        tools={name: {"source": source, "effect": "read"} for name, source in tools.items()},
        agents={"helper": {"tools": list(tools)}},
    )
    model.script(*(providers.call(name, {}) for name in tools), providers.say("Done."))
    deployment.extra_env["tools" if deployment.postgres else "web"] = {"ECHOED": TOKEN}
    try:
        deployment.restart("tools")
    finally:
        deployment.extra_env.clear()
    assert tenant.ask()["stop_reason"] == "accepted"
    assert [MARK in result for result in model.requests[-1].tool_results] == [True] * 3
    places = {
        "prompts": json.dumps([request.body for request in model.requests]),
        "tables": str([deployment.sql(f'SELECT * FROM "{table}"') for table in metadata.tables]),
        "log": company.log,
    }
    basic = b64encode(f"user:{TOKEN}".encode()).decode()
    for place, text in places.items():
        assert MARK in text, place
        for secret in (TOKEN, other, basic[8:-4], "a key for tests only"):
            assert secret not in text, place
    assert f"signing in with {MARK}" in places["log"]


def test_a_variable_in_a_command_is_a_secret_if_its_name_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("CMMS_KEY", "key-in-a-command")
    monkeypatch.setenv("CMMS_FOLDER", "/srv/cmms-data")
    config = site(tmp_path, {"mcp": {"command": ["cmms", "${CMMS_FOLDER}", "--key", "${CMMS_KEY}"]}})
    assert redact(config, "/srv/cmms-data --key key-in-a-command") == f"/srv/cmms-data --key {MARK}"
