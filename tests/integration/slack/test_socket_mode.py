"""What a listener answers, or fails to store, comes out rightly on the socket."""

import json
from contextlib import closing

import pytest

from sayso.runtime import Runtime
from sayso.settings import Settings
from sayso_orchestrator.slack.app import bolt_app, socket_kept_open
from tests.fakes.slack import View


@pytest.fixture
def app(slack, tmp_path, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN", raising=False)
    slack.socket_mode = True
    config = tmp_path / "sayso.yaml"
    config.write_text(json.dumps({"version": 1, "slack": slack.config(), "tenants": {"a": {}}}))
    settings = Settings(config=config, data_dir=tmp_path, database_url=None, broker_url=None)
    with closing(Runtime.open(settings)) as runtime:
        app = bolt_app(runtime, runtime.config.slack)
        with socket_kept_open(runtime):
            yield app


def test_a_modals_errors_travel_in_the_acknowledgement_and_a_failure_gets_none(app, slack):
    @app.view("form")
    def submitted(ack, view):
        if view["private_metadata"] == "full disk":
            raise OSError
        ack(response_action="errors", errors={"amount": "Too much."})

    form = {"id": "V1", "type": "modal", "callback_id": "form", "private_metadata": "", "blocks": []}
    answer = slack.submit("U01", View("U01", form), {})
    assert answer.json() == {"response_action": "errors", "errors": {"amount": "Too much."}}

    slack.sockets.patience = 0.5
    assert slack.submit("U01", View("U01", form | {"private_metadata": "full disk"}), {}).status == 504
