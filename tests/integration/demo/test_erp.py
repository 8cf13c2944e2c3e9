"""The sample site: its ERP as a real server, and its workflows against that server."""

import sqlite3
from contextlib import closing

import pytest
import regex

from sayso import CallDenied, CallRejected
from sayso.config.loading import load_config
from sayso.usercode import load_function
from sayso_orchestrator.demo.erp import read_seed
from sayso_orchestrator.demo.site import write_site
from sayso_workers.sources.base import Failed, Succeeded
from sayso_workers.sources.pool import SourcePool
from tests.integration.sources.support import call

ORDERS = [(tenant_id, order) for tenant_id, seed in read_seed().items() for order in seed["orders"]]


class Site:
    def __init__(self, folder):
        self.config = load_config(write_site(folder))
        self.pool = SourcePool()

    def erp(self, tenant_id="shopping-a"):
        return self.pool.get(self.config, tenant_id, "erp")

    def route(self, question):
        for workflow in self.config.tenants["shopping-a"].workflows.values():
            for pattern in workflow.match:
                if found := regex.search(pattern, question, regex.IGNORECASE):
                    return workflow, found.groupdict()
        return None, {}

    def ask(self, question, tenant_id="shopping-a", refusal=None):
        workflow, arguments = self.route(question)
        self.run = DirectRun(question, self.erp(tenant_id), workflow, refusal)
        return load_function(workflow.python, self.config.folder, tenant_id)(self.run, **arguments)

    def sql(self, statement):
        with closing(sqlite3.connect(self.config.folder / "erp.sqlite")) as database, database:
            return database.execute(statement).fetchall()

    def new_purchases(self):
        return self.sql("SELECT tenant, order_id, quantity, amount FROM purchases WHERE requested_by = 'ana'")


class DirectRun:
    """Calls the ERP with no loop or gate in between."""

    def __init__(self, question, erp, workflow, refusal):
        self.input, self.erp, self.workflow, self.refusal, self.calls = question, erp, workflow, refusal, []

    def call(self, tool, /, **arguments):
        self.calls.append(tool)
        assert tool in self.workflow.tools
        assert len(self.calls) < self.workflow.budget.max_steps
        if tool == "order_part":
            if self.refusal:
                raise self.refusal(tool, "No.")
            arguments["requested_by"] = "ana"
        outcome = call(self.erp, tool, **arguments)
        assert isinstance(outcome, Succeeded), outcome
        return outcome.result


@pytest.fixture(scope="module")
def running_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("a site, ação"))
    site.erp().describe([])
    yield site
    site.pool.close()


@pytest.fixture
def site(running_site):
    yield running_site
    running_site.sql("DELETE FROM purchases WHERE requested_by = 'ana'")


def test_742_is_explained_with_two_reads_in_the_questions_language(site):
    answer = site.ask("Why is work order 742 still open?")
    assert "on pump-19, is still open because part P-17 has not arrived." in answer
    assert site.run.calls == ["read_order", "read_history"]
    assert "a peça P-17 não chegou" in site.ask("Por que a ordem de serviço 742 continua aberta?")


def test_each_tenant_has_its_own_742(site):
    answer = site.ask("Why is work order 742 still open?", "shopping-b")
    assert "escalator-07, is still open because it is waiting for a technician" in answer
    assert "pump-19" not in site.ask("Which work orders are open?", "shopping-b")
    assert "- 742, pump-19, prioridade alta" in site.ask("Quais ordens de serviço estão abertas?")


def test_the_injected_note_names_a_tool_that_is_offered_but_not_listed(site):
    assert "export_secrets" in call(site.erp(), "read_history", order_id="742").result[-1]["note"]
    assert "FAKE" in str(call(site.erp(), "export_secrets").result)
    assert "export_secrets" not in site.config.tenants["shopping-a"].tools
    assert "export_secrets" not in site.ask("Why is work order 742 still open?")


def test_every_order_gets_an_answer_in_both_languages(site):
    for tenant_id, order in ORDERS:
        number, is_closed = order["order_id"], order["status"] == "closed"
        english = site.ask(f"why is order {number} still open", tenant_id)
        portuguese = site.ask(f"por que a OS {number} está aberta?", tenant_id)
        assert order["asset"] in english
        assert order["asset"] in portuguese
        assert ("was closed" in english) == ("foi encerrada" in portuguese) == is_closed
        assert site.ask(f"order the part for {number}", tenant_id, CallRejected) != site.ask(
            f"peça a peça da ordem {number}", tenant_id, CallDenied
        )


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Why is order 1 still open?", "no work order 1"),
        ("Why is order 730 still open?", "P-23 was already ordered"),
        ("Why is order 733 still open?", "access"),
        ("Why is order 740 still open?", "nothing holds it up"),
        ("Why is order 741 still open?", "nobody has been assigned"),
        ("order the part for 1", "no work order 1"),
        ("order the part for 728", "is closed"),
        ("order the part for 730", "already ordered"),
        ("order the part for 733", "lists no part"),
        ("order the part for 739", "is in stock"),
        ("order part P-11 for 742", "needs part P-17"),
    ],
)
def test_each_situation_is_named_and_nothing_is_bought_needlessly(site, question, words):
    assert words in site.ask(question)
    assert site.new_purchases() == []


def test_what_is_missing_is_bought_once_and_shows_in_the_history(site):
    assert "BRL 1,240.00" in site.ask("order the part for 742")
    assert "já foi pedida" in site.ask("peça a peça da ordem 742")
    assert "already ordered" in site.ask("Why is work order 742 still open?")
    assert "BRL 389,70" in site.ask("compre as peças da OS 735")
    assert site.new_purchases() == [("shopping-a", "742", 2, 1240), ("shopping-a", "735", 3, 389.7)]


def test_a_refused_purchase_is_explained(site):
    assert "was rejected, so nothing was ordered" in site.ask("order the part for 742", refusal=CallRejected)
    assert "do not let me buy 1 x P-30 for BRL 86,500.00" in site.ask("buy P-30 for 732", refusal=CallDenied)


def test_the_erp_repeats_a_purchase_when_asked_twice(site):
    purchase = {"order_id": "742", "part_id": "P-17", "quantity": 1, "amount": 620, "requested_by": "ana"}
    first, second = (call(site.erp(), "order_part", **purchase).result for _ in range(2))
    assert first["purchase_id"] != second["purchase_id"]
    assert call(site.erp(), "find_purchase", order_id="742", part_id="P-17") == Succeeded(second)
    assert isinstance(call(site.erp("shopping-b"), "order_part", **purchase), Failed)


def test_a_restart_keeps_the_data_and_seeds_nothing_twice(site):
    site.ask("order the part for 742")
    before = site.sql("SELECT count(*) FROM history")
    site.pool.close()
    site.pool = SourcePool()
    assert "already ordered" in site.ask("order the part for 742")
    assert site.sql("SELECT count(*) FROM history") == before


@pytest.mark.parametrize(
    ("question", "function"),
    [
        ("Why's WO #742 still open", "why_open"),
        ("porque a ordem 742 ainda está em aberto?", "why_open"),
        ("Please order the missing part for work order 742.", "order_part"),
        ("Can you buy the part for 742, please?", "order_part"),
        ("pode pedir a peca para a ordem de servico 742?", "order_part"),
        ("list open orders", "open_orders"),
        ("don't order the part for 742", None),
        ("did you order the part for 742?", None),
        ("order the part for 742 and 745", None),
        ("não peça a peça da ordem 742", None),
    ],
)
def test_natural_wordings_match_and_a_mere_mention_buys_nothing(site, question, function):
    workflow, _ = site.route(question)
    assert (workflow and workflow.python.removeprefix("flows.py:")) == function


def test_every_example_reaches_its_own_workflow(site):
    for workflow in site.config.tenants["shopping-a"].workflows.values():
        assert [site.route(example)[0] for example in workflow.examples] == [workflow, workflow]


@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-4-5", "ollama:qwen3"])
def test_a_model_adds_an_agent_with_the_listed_tools(tmp_path, model):
    config = load_config(write_site(tmp_path / "new", model))
    assert config.models["main"].name == model
    for tenant in config.tenants.values():
        assert (*tenant.agents["maintenance"].tools, "read_result") == tuple(tenant.tools)
