"""Reads a file of cases, and finds all that is wrong with it before any trial runs."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from sayso import redaction
from sayso.config import nodes
from sayso.config.loading import load_config
from sayso.config.model import Config
from sayso.config.names import as_configured, roles_named
from sayso.config.nodes import Node, unknown_names, validate
from sayso.config.problems import ConfigError, Problem, listed, quoted, suggest
from sayso.config.yamlfile import parse_yaml, read_text
from sayso.errors import BadInput, SetupError
from sayso.models import Contract
from sayso.models.run import OPS_ROLE
from sayso.policy.arguments import reading_schema, schema_of
from sayso.policy.explain import intent_problems
from sayso.usercode import load_function
from sayso_memory import validation
from sayso_memory.models import Rules
from sayso_orchestrator.evals.casefile import CaseFact, CaseFile, Suite, ToolContract, claim_of
from sayso_orchestrator.runs.start import checked_text
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.python import PythonSource


def read_suite(path: Path, usual_config: Path, *, text: str | None = None) -> Suite:
    """Read and check a file of cases, or `text` in its place. Raises `ConfigError`."""
    text = read_text(path, when_missing="Give the path of a file of cases.") if text is None else text
    document = parse_yaml(text, path)
    root, folder = document.root, path.parent.resolve()
    if not root.given:
        empty = root.problem("the file is empty", "Add `designs`, `criteria` and `cases`.")
        raise ConfigError(path, [*document.problems, empty])
    shaped = validate(CaseFile, root)
    problems = [*document.problems, *shaped.problems]
    try:
        config = load_config(path.parent / named if (named := root["config"].text) else usual_config)
    except ConfigError as error:
        if named and error.problems[0].line is None:
            fix = f"Paths are relative to {folder}."
            problems.append(root["config"].problem(error.problems[0].what, fix))
        if problems:
            raise ConfigError(path, problems) from None
        raise
    redaction.learn(config)
    tenant_id = root["tenant"].text or (next(iter(config.tenants)) if len(config.tenants) == 1 else None)
    if tenant_id is None or tenant_id not in config.tenants:
        unnamed = "the file does not say which tenant"
        what = f"there is no tenant named {quoted(tenant_id)}" if tenant_id else unnamed
        fix = f"Set `tenant` to one of: {listed(config.tenants)}."
        raise ConfigError(path, [*problems, root["tenant"].problem(what, fix)])
    checker = _Checker(root, folder, config, tenant_id)
    problems += checker.problems()
    if problems or shaped.value is None:
        raise ConfigError(path, problems)
    return Suite(path, shaped.value, config, tenant_id, checker.contracts, frozenset(checker.functions))


class _Checker:
    """Checks a file of cases. It reads YAML nodes, so that one misshapen value hides no other problem."""

    def __init__(self, root: Node, folder: Path, config: Config, tenant_id: str) -> None:
        self.contracts: dict[str, Contract] = {}
        self.functions: set[str] = set()
        self._root = root
        self._folder = folder
        self._config = config
        self._tenant_id = tenant_id
        self._tenant = config.tenants[tenant_id]
        self._roles = sorted({*roles_named(config, tenant_id), OPS_ROLE})
        self._from_sources = [name for name, tool in self._tenant.tools.items() if not tool.is_built_in]

    def problems(self) -> Iterator[Problem]:
        root = self._root
        yield from self._fixtures(root["fixtures"])
        yield from _unknown_keys(root["contracts"], self._from_sources, "tool")
        for tool, contract in root["contracts"].entries.items():
            if faults := list(_check_schema(contract["parameters"])):
                yield from faults
            elif written := validate(ToolContract, contract).value:
                self.contracts[tool] = Contract(written.description, written.parameters)
        yield from self._tools_of(root["forbidden"])
        for design in root["designs"].entries.values():
            yield from self._design(design)
        yield from _check_criteria(root["criteria"], root["designs"].entries)
        seen: dict[str | None, int] = {}
        for case in root["cases"].items:
            if (name := case["name"].text) and name in seen:
                yield case["name"].problem(f"the case on line {seen[name]} has this name too", "Rename one.")
            seen.setdefault(name, case.line)
            yield from self._asking(case)
            yield from self._stand_ins(case)
            yield from self._expectation(case["expect"])

    def _fixtures(self, node: Node) -> Iterator[Problem]:
        if node.text is None:
            return
        if missing := list(nodes.check_python_file(node, node.text, self._folder)):
            yield from missing
            return
        source = PythonSource(
            node.text, {}, tenant_id=self._tenant_id, folder=self._folder, limits=self._config.limits
        )
        try:
            offers = [offer for offer in source.discover() if offer.name in self._from_sources]
        except SourceUnavailable as error:
            yield node.problem(str(error).rstrip("."), "Correct that file.")
            return
        if not offers:
            fix = f"The tools are: {listed(self._from_sources)}."
            yield node.problem("no function in it is named after a tool", fix)
        for offer in offers:
            if isinstance(offer.contract, str):
                yield node.problem(offer.contract.rstrip("."), "Correct that function.")
            else:
                self.contracts[offer.name] = offer.contract
                self.functions.add(offer.name)

    def _design(self, design: Node) -> Iterator[Problem]:
        yield from unknown_names(design["workflow"], self._tenant.workflows, "workflow")
        yield from unknown_names(design["agent"], self._tenant.agents, "agent")
        yield from unknown_names(design["model"], self._config.models, "model")
        function = design["function"]
        if faults := list(nodes.check_function_reference(function, self._folder)):
            yield from faults
        elif function.text is not None:
            try:
                load_function(function.text, self._folder, self._tenant_id)
            except SetupError as error:
                yield function.problem(str(error).rstrip("."), "Correct the name, or that file.")

    def _asking(self, case: Node) -> Iterator[Problem]:
        tenant = self._tenant
        # With a misspelt role the asker has no rights, and a case that expects a denial would still pass.
        yield from _unknown_spellings(case["roles"], self._roles, "role")
        if not case["roles"].given:
            person = case["person"] if case["person"].given else self._root["person"]
            yield from _unknown_spellings(person, tenant.people, "person")
            if not tenant.people and not person.given:
                yield case.problem("the tenant lists nobody who could ask", "Give the asker's `roles`.")
        if (question := case["question"].text) is not None:
            try:
                checked_text(self._config, self._tenant_id, question)
            except BadInput as error:
                yield case["question"].problem("this question would be refused", str(error))

    def _stand_ins(self, case: Node) -> Iterator[Problem]:
        tenant = self._tenant
        for result in case["results"].items:
            yield from unknown_names(result["tool"], self._from_sources, "tool")
            yield from self._arguments(result)
        for reply in case["approvals"].items or [case["approvals"]]:
            yield from unknown_names(reply["tool"], tenant.tools, "tool")
            yield from self._arguments(reply)
        yield from intent_problems(tenant, case["intent"])
        yield from _unknown_keys(case["scripts"], tenant.agents, "agent")
        yield from _unknown_keys(case["extracts"], tenant.workflows, "workflow")
        for script in case["scripts"].entries.values():
            for step in script.items:
                yield from nodes.check_one_of(step, "calls", "answer")
        rules, now = Rules.of(self._config, self._tenant_id), int(time.time() * 1000)
        for node in case["facts"].items:
            if fact := validate(CaseFact, node).value:
                rules.respell(claim := claim_of(fact, now))
                if cause := validation.objection(rules, claim, now):
                    yield node.problem("memory would refuse this fact", cause)

    def _expectation(self, expect: Node) -> Iterator[Problem]:
        if expect.value == {}:
            yield expect.problem("this expects nothing", "Add `answer`, `state`, `calls` or `stop`.")
        yield from _check_answer(expect["answer"])
        calls = expect["calls"]
        if calls.value == []:
            yield calls.problem("this expects nothing", "For no calls at all, write `max_calls: 0`.")
        yield from self._tools_of(expect["forbidden"])
        for call in calls.items or [calls]:
            # A case may well expect that a tool which does not exist is asked for, and refused.
            if call["status"].text != "denied":
                yield from self._tools_of(call)
        for pattern, node in expect["answer"]["matches"].texts.items():
            yield from nodes.check_pattern(node, pattern)

    def _tools_of(self, patterns: Node) -> Iterator[Problem]:
        """Check the tools that patterns name. A misspelt name would forbid nothing."""
        for pattern in patterns.items or [patterns]:
            tool = pattern["tool"] if pattern.entries else pattern
            yield from unknown_names(tool, self._tenant.tools, "tool")
            if pattern["status"].text != "invalid":
                yield from self._arguments(pattern)

    def _arguments(self, pattern: Node) -> Iterator[Problem]:
        """Check a pattern's arguments. No call would match a misspelt one, or a number in place of text."""
        if (contract := self.contracts.get(pattern["tool"].text or "")) is None:
            return
        with suppress(BadInput), reading_schema():
            schema = schema_of(contract)
            for name, node in pattern["arguments"].entries.items():
                if not schema.declares(name):
                    yield node.problem("the tool has no such argument", suggest(name, schema.names))
                elif isinstance(node.value, int | float) and _takes_text(contract, name):
                    yield node.problem("this argument is text", "Put it in quotes.")


def _unknown_keys(section: Node, known: Collection[str], kind: str) -> Iterator[Problem]:
    for name, node in section.entries.items():
        yield from unknown_names(Node(name, node.line, node.key), known, kind)


def _takes_text(contract: Contract, argument: str) -> bool:
    described = contract.parameters.get("properties", {}).get(argument)
    return isinstance(described, dict) and described.get("type") == "string"


def _check_answer(answer: Node) -> Iterator[Problem]:
    """Refuse an expectation that no answer can fail."""
    if answer.value in ({}, []):
        yield answer.problem("this expects nothing", "Add `contains`, `matches` or `value`.")
    if "value" in answer.entries and not answer["value"].given:
        yield answer["value"].problem("this expects nothing", "Give the value, or remove it.")
    for texts in (answer, answer["contains"], answer["omits"]):
        for text, node in texts.texts.items():
            if text.isspace():
                yield node.problem("this is only white space", "Write the words to look for.")


def _check_criteria(criteria: Node, designs: Collection[str]) -> Iterator[Problem]:
    candidate, baseline = criteria["candidate"], criteria["baseline"]
    for node in (candidate, baseline):
        yield from unknown_names(node, designs, "design")
    if criteria.entries and not candidate.given and len(designs) > 1:
        yield criteria.problem("this does not say which design is judged", "Add `candidate`.")
    elif baseline.text is not None and baseline.text == (candidate.text or next(iter(designs), None)):
        yield baseline.problem("the candidate cannot be its own baseline", "Name another design.")
    if criteria["min_gain"].given and not baseline.given:
        yield criteria["min_gain"].problem("there is nothing to gain over", "Add `baseline`.")


def _unknown_spellings(references: Node, known: Collection[str], kind: str) -> Iterator[Problem]:
    for name, node in references.texts.items():
        if as_configured(name, known) not in known:
            yield from unknown_names(node, known, kind)


def _check_schema(node: Node) -> Iterator[Problem]:
    if isinstance(schema := node.plain(), dict):
        try:
            validator_for(schema, Draft202012Validator).check_schema(schema)
        except (SchemaError, TypeError, AttributeError) as error:
            yield node.problem("this is not a JSON Schema", f"{str(error).splitlines()[0]}.")
