"""The part of `sayso check` that sends real requests to the models."""

from collections.abc import Iterator

from sayso.config.checks import affecting
from sayso.config.model import Config
from sayso.config.nodes import Node
from sayso.config.problems import Problem
from sayso.models import Contract
from sayso.policy.arguments import offered
from sayso_orchestrator.cli.source_checks import survey
from sayso_orchestrator.cli.terminal import show
from sayso_orchestrator.planners.trial import Trial

_NO_USAGE = (
    "Its replies do not count their tokens. Each request will be charged its worst case, against max_cost."
)


def check_models(config: Config, root: Node, *, with_sources: bool) -> tuple[list[Problem], list[Problem]]:
    """Try each model, and then offer it its agents' tools. Return errors and warnings."""
    errors: list[Problem] = []
    warnings: list[Problem] = []
    working: dict[str, Trial] = {}
    for name, model in config.models.items():
        trial, node = Trial(model, config.limits), root["models"][name]
        if fault := trial.fault_in_round_trip():
            errors.append(_as_problem(node, fault))
            continue
        working[name] = trial
        show(f"The model {name} called a tool, and answered from its result.")
        if not trial.meter.has_usage:
            warnings.append(_as_problem(node, _NO_USAGE))
    if with_sources and working:
        errors += _check_agents(config, root, working)
    return errors, warnings


def _check_agents(config: Config, root: Node, trials: dict[str, Trial]) -> Iterator[Problem]:
    # Tenants often share an agent, and each request is paid for.
    faults: dict[object, str | None] = {}
    for tenant_id, contracts in _contracts(config).items():
        for name, agent in config.tenants[tenant_id].agents.items():
            tools = {tool: contracts[tool] for tool in agent.tools if tool in contracts}
            if not tools or agent.model is None or agent.model not in trials:
                continue
            key = agent.model, *((tool, contract.digest) for tool, contract in tools.items())
            if key not in faults:
                faults[key] = trials[agent.model].fault_with_tools(tools)
            if fault := faults[key]:
                node = root["tenants"][tenant_id]["agents"][name]
                yield from affecting(tenant_id, [_as_problem(node, fault)])


def _contracts(config: Config) -> dict[str, dict[str, Contract]]:
    """Return each tenant's tools as a model is offered them, as far as their sources start here."""
    contracts: dict[str, dict[str, Contract]] = {tenant_id: {} for tenant_id in config.tenants}
    for (tenant_id, source), found in survey(config).items():
        tenant = config.tenants[tenant_id]
        for name, tool in tenant.tools.items():
            if tool.source == source and not isinstance(found, str):
                offer = found.offers[tenant.remote_name(name)]
                if isinstance(offer, Contract):
                    contracts[tenant_id][name] = offered(offer, tool)
    return contracts


def _as_problem(node: Node, sentences: str) -> Problem:
    what, _, fix = sentences.partition(". ")
    return node.problem(what.rstrip("."), fix or "Check its base_url and its timeout, or try again later.")
