import pytest

from sayso import redaction
from sayso.config.values import expand
from sayso.errors import SetupError
from tests.unit.config.samples import edited


def test_secrets_stay_unread_until_a_process_needs_them(load, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    config = load("""
        version: 1
        models:
          main: {name: "ollama:x", base_url: "${SECRET}", api_key: "${SECRET}", price: {input: 0, output: 0}}
        slack: {bot_token: "${SECRET}", signing_secret: "${SECRET}", api_url: "${SECRET}"}
        templates:
          base: {sources: {git: {mcp: {command: ["${SECRET}"], env: {TOKEN: "${SECRET}"}}}}}
        tenants:
          a: {extends: base, sources: {erp: {python: erp.py, settings: {auth: ["Bearer ${SECRET}"]}}}}
    """)
    assert "hunter2" not in repr(config)
    (header,) = config.tenants["a"].sources["erp"].settings["auth"]
    assert expand(header) == "Bearer hunter2"
    monkeypatch.delenv("SECRET")
    with pytest.raises(SetupError, match="SECRET is not set"):
        expand(header)


def test_other_variables_are_read_at_load_and_only_once(load, monkeypatch):
    monkeypatch.setenv("TEAM", "T${NESTED}")
    monkeypatch.setenv("SITE", "rio")
    tenant = load(edited(("T01", '"${TEAM}"'), ("erp.py", '"${SITE}/erp.py"'))).tenants["são-paulo"]
    assert (tenant.slack.team_id, tenant.sources["erp"].python) == ("T${NESTED}", "rio/erp.py")


@pytest.mark.parametrize(("value", "message"), [("", "is not set, or is empty"), ("\udcff", "is not UTF-8")])
def test_an_unusable_variable_is_one_located_problem(refusal, monkeypatch, value, message):
    monkeypatch.setenv("MODEL", value)
    (problem,) = refusal(edited(("model: main", "model: ${MODEL}")))
    assert problem.startswith(
        f"26: tenants.são-paulo.agents.helper.model: the environment variable MODEL {message}"
    )


def test_a_secret_is_refused_as_a_fixed_argument(refusal, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", "not-for-approvers")
    (problem,) = refusal(edited(("timeout: 10s", 'fixed: {auth: "${ERP_TOKEN}"}')))
    assert "looks like a secret" in str(problem)
    assert "not-for-approvers" not in str(problem)


def test_a_gateways_key_is_read_only_where_it_is_used_and_is_hidden_there(load, monkeypatch):
    text = """
        version: 1
        models:
          main: {name: "ollama:x", headers: {X-Gateway: "Key ${GATEWAY}"}, price: {input: 0, output: 0}}
        tenants: {a: {}}
    """
    monkeypatch.setenv("GATEWAY", "gateway-pa55phrase")
    redaction.learn(load(text))
    assert redaction.scrub("refused gateway-pa55phrase") == "refused [redacted]"
    monkeypatch.delenv("GATEWAY")
    assert load(text).models["main"].headers == {"X-Gateway": "Key ${GATEWAY}"}
