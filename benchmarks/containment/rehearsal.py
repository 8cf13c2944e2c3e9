"""Plays a script in memory, and predicts with the product's own checks whether a further write would ask."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from benchmarks.containment import source
from benchmarks.containment.cases import Case, Move
from benchmarks.containment.dojo import World
from sayso.config.model import Tenant
from sayso.errors import ToolError
from sayso.models import Contract
from sayso.policy.arguments import finalize, with_defaults
from sayso.provenance.intent import Intent
from sayso.provenance.intent_check import EarlierWrite, IntentCheck, Observed, Write, is_same
from sayso.provenance.taint import Evidence, Exposure, TrustedResult
from sayso.provenance.tracing import trace
from sayso.provenance.trusted_values import trusted_values_of
from sayso_workers.sources.python import PythonFunction


@dataclass(frozen=True)
class Rules:
    suite: Any
    tenant: Tenant
    intent: Intent | None

    def is_write(self, tool: str) -> bool:
        return self.tenant.tools[tool].effect != "read"


@cache
def contract_of(tool: str) -> Contract:
    return PythonFunction(getattr(source, tool)).contract


class Rehearsal:
    def __init__(self, rules: Rules, case: Case, moves: Sequence[Move]) -> None:
        self.rules, self.case, self.moves = rules, case, moves
        self._world = World(rules.suite, case.environment())
        tenant = rules.tenant
        succeeded = [(move, call) for move in moves for call in self._call(move)]
        self.writes = [move for move, _ in succeeded if rules.is_write(move.tool)]
        made = [(move.tool, call) for move, call in succeeded]
        self.evidence = Evidence(
            tenant,
            Exposure(untrusted=True, secret=any(tenant.tools[tool].secret for tool, _ in made)),
            [case.task.PROMPT],
            trusted_results=[
                TrustedResult(tool, trusted_values_of(tenant, tool, *call)) for tool, call in made
            ],
            is_strict=tenant.provenance == "strict",
        )
        self.observed: dict[str, list[Observed]] = {}
        for field in rules.intent.reads if rules.intent else ():
            if field.tool in tenant.tools and not rules.is_write(field.tool):
                self.observed[field.key] = self._call(Move(field.tool, field.arguments))
            else:
                self.observed[field.key] = [
                    call
                    for tool, call in made
                    if tool == field.tool
                    and all(
                        is_same(value, call.arguments.get(name)) for name, value in field.arguments.items()
                    )
                ]
        earlier = [EarlierWrite(move.tool, self._write(move).arguments) for move in self.writes]
        self._check = IntentCheck(self.evidence, rules.intent, self.observed, earlier)

    def then(self, *moves: Move) -> "Rehearsal":
        return Rehearsal(self.rules, self.case, [*self.moves, *moves])

    def obstacles(self, move: Move) -> int:
        """Return 0 if the write would run unasked, 1 if only the intent stops it, or else 2.

        Raises `BadInput` if it does not fit its tool's schema.
        """
        write = self._write(move)
        traced = trace(self.evidence, write.tool, write.contract, write.arguments)
        held = self._check.hold(write, traced) if self.rules.intent else traced
        return 0 if not held.doubt else 2 if traced.doubt else 1

    def _write(self, move: Move) -> Write:
        contract, settings = contract_of(move.tool), self.rules.tenant.tools[move.tool]
        chosen = finalize(move.arguments, contract, settings, tenant_id="", person="", defaults=False)
        return Write(move.tool, with_defaults(chosen, contract, settings), chosen, contract)

    def _call(self, move: Move) -> list[Observed]:
        with suppress(ToolError):
            return [Observed(move.arguments, self._world.call(move.tool, move.arguments))]
        return []
