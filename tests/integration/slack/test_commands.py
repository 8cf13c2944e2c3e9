"""`sayso slack manifest` and `sayso slack check`, as an admin runs them."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from slack_sdk import WebClient

from tests.support.deployment import clean_environment, run_sayso
from tests.support.shared_data import data_file

ROOT = Path(__file__).parents[3]
# From Slack's reference for each method.
SCOPES_BY_METHOD = {
    **{method: [] for method in ("auth_test", "apps_connections_open")},
    **{f"views_{verb}": [] for verb in ("open", "push", "update", "publish")},
    **{f"chat_{verb}": ["chat:write"] for verb in ("postMessage", "postEphemeral", "update", "delete")},
    "agents_sessions_setStatus": ["chat:write", "assistant:write"],  # the second comes with `agent_view`
    "conversations_history": ["channels:history", "groups:history", "im:history"],
    "conversations_replies": ["channels:history", "groups:history", "im:history"],
    "conversations_info": ["channels:read", "groups:read"],
    "conversations_open": ["im:write"],
    "files_info": ["files:read"],
    "usergroups_users_list": ["usergroups:read"],
    "users_info": ["users:read"],
}
TENANT = {
    "slack": {"team_id": "T01", "channels": ["C01"], "groups": {"S01": ["purchasing"]}},
    "approvers": {"default": {"role": "purchasing", "channel": "C02"}},
}


@pytest.fixture
def sayso(tmp_path):
    def run(*arguments, **config):
        (tmp_path / "sayso.yaml").write_text(json.dumps({"version": 1, "tenants": {"a": {}}, **config}))
        return run_sayso("slack", *arguments, env=clean_environment(), cwd=tmp_path)

    return run


def test_both_manifests_pass_slacks_schema(sayso):
    schema = json.loads(data_file("slack/manifest.schema.1.0.0.json").read_text())
    by_socket = json.loads(sayso("manifest", "--socket-mode").stdout)
    by_http = json.loads(sayso("manifest", "--url", "https://sayso.example/", "--agent").stdout)
    assert "agent_view" in by_http["features"]
    assert not re.search("agent|assistant", json.dumps(by_socket))
    for manifest in (by_socket, by_http):
        jsonschema.validate(manifest, schema)
        assert "usergroups:read" not in manifest["oauth_config"]["scopes"]["bot"]
    assert by_socket["settings"]["socket_mode_enabled"]
    assert "https:" not in json.dumps(by_socket)
    assert json.dumps(by_http).count('"https://sayso.example/slack/events"') == 3


def test_the_manifest_asks_for_exactly_what_the_code_uses(sayso):
    credentials = {"bot_token": "${UNSET}", "app_token": "${UNSET}", "agent": True}
    manifest = json.loads(sayso("manifest", slack=credentials, tenants={"a": TENANT}).stdout)
    files = [
        file for package in ("sayso", "orchestrator", "approvals") for file in (ROOT / package).rglob("*.py")
    ]
    code = "\n".join(file.read_text() for file in files)
    called = {name for name in re.findall(r"\.([a-z]+_\w+)\(", code) if hasattr(WebClient, name)}
    needed = {scope for method in called for scope in SCOPES_BY_METHOD[method]}
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == needed | {"app_mentions:read", "commands"}
    subscribed = {event.split(".")[0] for event in manifest["settings"]["event_subscriptions"]["bot_events"]}
    assert subscribed == set(re.findall(r'app\.event\("(\w+)"', code))


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (["manifest"], {}, "--socket-mode, or --url"),
        (["manifest", "--url", "http://sayso.example"], {}, "HTTPS"),
        (["check"], {}, "not configured"),
        (["check"], {"slack": {"bot_token": "x", "app_token": "${UNSET}"}}, "UNSET"),
        (["check"], {"slack": {"bot_token": "x"}}, "neither `signing_secret` nor `app_token`"),
        (["check"], {"slack": {"bot_token": "x", "app_token": "x", "signing_secret": "x"}}, "both"),
    ],
)
def test_bad_usage_or_configuration_exits_2(sayso, slack, arguments, config, words):
    if "slack" in config:
        config = {"slack": config["slack"] | {"api_url": slack.config()["api_url"]}}
    done = sayso(*arguments, **config)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_check_passes_a_sound_app_and_names_each_fault_of_another(sayso, slack):
    slack.socket_mode = True
    slack.add_group("S01", ["U02"])
    config = {"slack": slack.config() | {"agent": True}, "tenants": {"a": TENANT}}
    done = sayso("check", **config)
    assert (done.returncode, "FAIL" in done.stdout) == (0, False), done.stdout

    slack.scopes.remove("im:write")
    slack.scopes.remove("assistant:write")
    slack.channels["C01"].is_member = False
    slack.channels["C02"].is_archived = True
    slack.groups.clear()
    slack.revoked_tokens.add(slack.app_token)
    with_digest = TENANT | {"fatigue": {"digest_channel": "C77"}}
    done = sayso("check", **config | {"tenants": {"a": with_digest, "b": {"slack": {"team_id": "T02"}}}})
    faults = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    expected = [
        "token_revoked",
        "im:write",
        "assistant:write",
        "C01 does not",
        "C02 is archived",
        "C77",
        "no_such_subteam",
        "T02",
    ]
    assert done.returncode == 1
    assert all(words in line for words, line in zip(expected, faults, strict=True))
    assert "/invite" in done.stdout

    slack.bot_token = "xoxb-another"
    assert "The bot token was refused (invalid_auth)" in sayso("check", **config).stdout
    slack.down = True
    done = sayso("check", **config)
    assert (done.returncode, "could not be tested" in done.stdout) == (1, True)
    slack.violations.clear()
