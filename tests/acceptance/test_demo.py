"""`sayso demo`, with a terminal and without."""

import re

import pytest

from tests.acceptance.terminal import COLUMNS, CTRL_C, CTRL_D, UP, Terminal
from tests.fakes.providers import call, say
from tests.support.deployment import clean_environment, run_sayso

PROMPT, APPROVAL = "\n> ", "Approve? [y/N] "
ANSWER = "Work order 742, on pump-19, is still open because part P-17 has not arrived."


@pytest.fixture
def env(tmp_path):
    yield clean_environment(TMPDIR=str(tmp_path))
    assert list(tmp_path.iterdir()) == [], "the demo left files behind"


def started(demo):
    assert ANSWER in demo.until("Ask your own")
    demo.until(PROMPT)

    def enter(keys, until=PROMPT):
        demo.type(keys)
        return demo.until(until)

    return enter


@pytest.mark.usefixtures("real_starts")
def test_without_a_terminal_it_answers_and_exits_whatever_the_environment_says(env, tmp_path):
    real_site = {"SAYSO_CONFIG": "missing.yaml", "SAYSO_DATABASE_URL": f"sqlite:///{tmp_path}/real.db"}
    done = run_sayso("demo", env=env | real_site, cwd=tmp_path)
    assert done.returncode == 0
    assert ANSWER in done.stdout
    assert "step 2: read_history" in done.stderr
    assert "location basement B2, pump room (asset-register, authoritative, 40 days old)" in done.stdout
    assert "because they have expired: 1" in done.stdout
    assert "Hydra" not in done.stdout + done.stderr
    assert "voltage: 380 V (asset-register); 220 V (site-survey)" in done.stdout
    assert "I tried to use a tool that does not exist here" in done.stdout
    assert "FAKE-demo" not in done.stdout + done.stderr
    assert "Total: BRL 215.00" in done.stdout
    assert "an unlisted tool (export_secrets" in done.stderr
    assert not re.search(r"\(unknown\)|R\$", done.stdout + done.stderr)
    assert "find_purchase was asked: it was made, so it is not sent again" in done.stderr
    assert "in the ERP's own database: 1" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.usefixtures("real_starts")
def test_on_a_terminal_it_takes_questions_and_orders_a_part_only_once_approved(env):
    with Terminal("demo", env=env) as demo:
        enter = started(demo)
        assert max(map(len, demo.screen.splitlines())) <= COLUMNS
        assert "a peça P-17 não chegou" in enter("Por que a ordem de serviço 742 continua aberta?\n")
        unknown = enter("What is the weather like?\n")
        assert "Order the part for 742" in unknown
        assert "sayso demo --model" in unknown

        card = enter("Order the part for 742\n", APPROVAL)
        assert "Buy a spare part Total: BRL 1,240.00" in card
        assert re.search(r'Part: "Mechanical seal[^"]*" \(P-17\) Quantity: 2', card)
        assert "was rejected, so nothing was ordered" in enter("n\n")
        for keys in (CTRL_C, CTRL_D):
            enter("Order the part for 742\n", APPROVAL)
            assert "the request was cancelled" in enter(keys)
        enter("Order the part for 742\n", APPROVAL)
        assert "Ordered 2 x P-17" in enter("y\n")
        assert "already ordered" in enter(f"{UP}{UP}\n")

        demo.type(CTRL_D)
        assert demo.exit_status() == 0


def test_with_a_model_other_questions_go_to_an_agent(env, model):
    model.script(call("read_part", {"part_id": "P-17"}), say("There is none in stock."))
    provider = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": model.api_key}
    with Terminal("demo", "--model", "openai-chat:gpt-4o", env=env | provider) as demo:
        enter = started(demo)
        assert model.requests == []
        assert "There is none in stock." in enter("Do we have any seals?\n")
        assert "Mechanical seal" in model.requests[1].tool_results[0]
        demo.type(CTRL_C)
        assert demo.exit_status() == 0


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("anthropic:claude-sonnet-4-6", "ANTHROPIC_API_KEY is not set"),
        ("openai:gpt-unheard-of", "start a site with `sayso init`"),
        ("gpt-4o", "The providers are anthropic, openai"),
    ],
)
def test_a_model_that_cannot_be_used_is_explained_before_the_demo_starts(env, name, advice):
    done = run_sayso("demo", "--model", name, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr
    assert "sayso demo --model anthropic:" in done.stderr
    assert "sayso.yaml" not in done.stderr
