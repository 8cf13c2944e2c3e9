"""Suggests allow rules for calls that approvers always approved, and checks each rule by a replay."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from sayso.config.loading import read_draft
from sayso.config.model import Config, Tenant
from sayso.config.problems import ConfigError
from sayso.config.rules import Condition, Rule
from sayso.config.tools import ANY, TEXT, Tool
from sayso.config.values import VARIABLE
from sayso.db import Transaction, pins
from sayso.jsondata import Json, JsonObject, as_decimal
from sayso.paths import EVERY, MISSING, join_path, values_at
from sayso.policy.rules import each_rule, tools_covered
from sayso.policy.totals import sum_of_products
from sayso_approvals.models import ApprovalStatus
from sayso_orchestrator.backtest import patching
from sayso_orchestrator.backtest.replay import Judged, PastCall, ReplayPeriod, Skipped, replay

_UNSAFE_TO_EDIT = (
    "the file cannot be changed safely there, as when a YAML alias or merge key shares those lines"
)
_REFUSALS = {ApprovalStatus.REJECTED: "was rejected", ApprovalStatus.EXPIRED: "expired"}
_SMALL_SET = 5
_PLAIN_KEY = re.compile(r"[\w-]+")
_NAMES_AN_ID = re.compile(r"(?:\A|_)(?:id|number|code)s?\Z|[a-z]Ids?\Z")


@dataclass
class Sample:
    """The asks about one tool, from people with the same roles, that were approved as proposed."""

    tool: str
    roles: tuple[str, ...]
    arguments: list[JsonObject] = field(default_factory=list)
    asking_rules: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Suggestion:
    sample: Sample
    rule: Rule
    free: list[str]
    saved: int
    written: JsonObject
    """The rule as it goes into the file."""
    unchecked: int = 0
    """How many of the saved asks were never held to their intent."""

    @property
    def caveat(self) -> str | None:
        if not self.unchecked:
            return None
        return f"Of those, {self.unchecked} may still ask, as they were never checked against their intent."


class _NotOffered(Exception):
    pass


@dataclass
class Adviser:
    """Works out rules to suggest. Each builds on those before it, so `text` ends up with all of them."""

    tx: Transaction
    period: ReplayPeriod
    path: Path
    text: str
    incidents: Collection[str]
    """The ids of the approvals for which one was reported."""
    discreet: bool = False
    """Whether its reasons must name no other tenant."""

    def __post_init__(self) -> None:
        self.offered: list[Suggestion] = []
        self.withheld: list[tuple[Sample, str]] = []
        self.left_out: Counter[str] = Counter()
        """Approved calls that cannot support a suggestion, counted by cause."""
        self._config = read_draft(self.path, self.text).accept()

    @property
    def _tenant(self) -> Tenant:
        return self._config.tenants[self.tx.tenant_id]

    def advise(self, min_sample: int) -> None:
        for sample in sorted(self._samples(), key=lambda sample: -len(sample.arguments)):
            try:
                if len(sample.arguments) < min_sample:
                    raise _NotOffered(f"that is fewer than {min_sample} (--min-sample)")
                self._offer(sample, min_sample)
            except _NotOffered as reason:
                self.withheld.append((sample, str(reason)))

    def _samples(self) -> list[Sample]:
        samples: dict[tuple[str, frozenset[str]], Sample] = {}
        for past, (judged,) in replay(self.tx, self.period, self._config):
            is_approved = past.approval and past.approval.status is ApprovalStatus.APPROVED
            if not is_approved or self._problem_with(past):
                continue
            if isinstance(judged, Skipped):
                self.left_out["erased, or from someone who has left"] += 1
            elif judged.outcome.verdict == "ask" and (request := judged.request):
                truths = each_rule(self._config, self.tx.tenant_id, request)
                asking = [rule for rule, truth in truths if rule.decision == "ask" and truth is not False]
                if judged.beyond_rules:
                    self.left_out["asked by provenance, a hook or an unknown outcome"] += 1
                elif any(rule in self._config.rules for rule in asking):
                    self.left_out["asked by an operator's rule"] += 1
                elif any(rule.totals for rule in asking):
                    # Bounds on single calls would put no limit on their total.
                    self.left_out["asked by a rule with a running total"] += 1
                else:
                    new = Sample(request.tool, tuple(sorted(request.roles)))
                    sample = samples.setdefault((request.tool, request.roles), new)
                    sample.arguments.append(request.arguments)
                    sample.asking_rules.update(rule.name for rule in asking)
        return list(samples.values())

    def _problem_with(self, past: PastCall) -> str | None:
        if (approval := past.shown_approval) is None:
            return None
        if approval.id in self.incidents:
            return "had an incident"
        return "was edited" if approval.edits else _REFUSALS.get(approval.status)

    def _offer(self, sample: Sample, min_sample: int) -> None:
        if not sample.roles:
            raise _NotOffered("the askers have no role to which a rule could be limited")
        pin = pins.of_tools(self.tx, self._tenant, [sample.tool]).get(sample.tool)
        declared = list(pin.contract.parameters.get("properties", ())) if pin and pin.contract else []
        bounds = Bounds(sample.arguments, self._tenant.tools[sample.tool], declared)
        when = {
            "all": [
                *({"role": role} for role in sample.roles),
                *bounds.conditions,
                *self._on_products(sample),
            ]
        }
        taken = {rule.name for rule in (*self._config.rules, *self._tenant.rules)}
        unused = next(name for number in count(1) if (name := f"routine-{sample.tool}-{number}") not in taken)
        rule = {"name": unused, "decision": "allow", "tool": sample.tool, "when": when}
        try:
            text = self.text
            for name in sorted(sample.asking_rules):
                text = self._narrowed(text, name, sample.tool, when)
            text = patching.with_rule(text, self.tx.tenant_id, rule)
            config = read_draft(self.path, text).accept()
        except (LookupError, ConfigError):
            raise _NotOffered(_UNSAFE_TO_EDIT) from None
        allow = Rule.model_validate(rule)
        self._check_meaning(config, allow, sample.asking_rules)
        saved, unchecked = self._saved_by(config, sample.tool)
        if saved < min_sample:
            raise _NotOffered(f"a rule within their bounds would have saved only {saved}")
        self.text, self._config = text, config
        self.offered.append(Suggestion(sample, allow, bounds.free, saved, rule, unchecked))

    def _on_products(self, sample: Sample) -> Iterator[JsonObject]:
        """Bound each product that an asking rule reads: the highest price and quantity may never have met."""
        conditions = [
            rule.when for rule in self._tenant.rules if rule.when and rule.name in sample.asking_rules
        ]
        products = {(part.path, part.times) for when in conditions for part in when.walk() if part.times}
        for path, times in sorted(products):
            sums = (sum_of_products(arguments, path, times) for arguments in sample.arguments)
            most = max(filter(None, sums), default=0)
            yield {"sum": path, "times": times, "lte": int(most) if most == int(most) else float(most)}

    def _narrowed(self, text: str, name: str, tool: str, when: JsonObject) -> str:
        places = {
            tenant: {node["name"].text: node.key for node in written["rules"].items}
            for tenant, written in read_draft(self.path, text).root["tenants"].entries.items()
        }
        place = places.pop(self.tx.tenant_id)[name]
        if sharing := [tenant_id for tenant_id, theirs in places.items() if theirs.get(name) == place]:
            raise _NotOffered(
                f"the rule {name} would have to be narrowed in the template {place[1]}, "
                f"which would change it for {'other tenants' if self.discreet else ', '.join(sharing)} too"
            )
        rule = next(rule for rule in self._tenant.rules if rule.name == name)
        # No condition can name a tool, so an exception would hold for all that the rule covers.
        if others := [other for other in tools_covered(rule, self._tenant) if other != tool]:
            covered = ", ".join(others)
            raise _NotOffered(f"the rule {name} also covers {covered}; give {tool} a rule of its own")
        return patching.with_exception(text, place, when)

    def _check_meaning(self, patched: Config, allow: Rule, narrowed: Collection[str]) -> None:
        """Check that the patched configuration has exactly the intended rules, for every tenant."""
        unless = Condition.model_validate({"not": allow.when})
        intended: dict[str, dict[str, Rule]] = defaultdict(dict)
        intended[self.tx.tenant_id][allow.name] = allow
        for tenant_id, tenant in self._config.tenants.items():
            for rule in tenant.rules:
                if tenant_id == self.tx.tenant_id and rule.name in narrowed:
                    when = Condition(all=(unless, rule.when)) if rule.when else unless
                    rule = rule.model_copy(update={"when": when})
                intended[tenant_id][rule.name] = rule
        if patched.rules != self._config.rules or any(
            {rule.name: rule for rule in tenant.rules} != intended[tenant_id]
            for tenant_id, tenant in patched.tenants.items()
        ):
            raise _NotOffered(_UNSAFE_TO_EDIT)

    def _saved_by(self, patched: Config, tool: str) -> tuple[int, int]:
        """Count the asks saved, and those among them that an intent may take back."""
        saved = unchecked = 0
        for past, (before, after) in replay(self.tx, self.period, self._config, patched):
            problem = self._problem_with(past)
            if not (isinstance(before, Judged) and isinstance(after, Judged)):
                if problem and past.call.tool == tool:
                    raise _NotOffered(f"{past.call.id} {problem}, and can no longer be replayed")
            elif after.outcome.differs_from(before.outcome):
                if (past.call.tool, before.outcome.verdict, after.outcome.verdict) != (tool, "ask", "allow"):
                    raise _NotOffered(f"the rule would also change the verdict on {past.call.id}")
                if problem:
                    raise _NotOffered(f"the rule would also have allowed {past.call.id}, which {problem}")
                saved += past.shown_approval is not None
                unchecked += past.shown_approval is not None and after.intent_unchecked
        return saved, unchecked


class Bounds:
    """The tightest simple conditions that hold for a sample of arguments."""

    def __init__(self, sample: Sequence[JsonObject], tool: Tool, declared: Sequence[str]) -> None:
        """`declared` names the arguments in the tool's schema. One that was never given must be absent."""
        self._sample = sample
        self._tool = tool
        self.free: list[str] = []
        """The paths that the conditions do not limit."""
        names = dict.fromkeys([*declared, *(name for arguments in sample for name in arguments)])
        self.conditions = [bound for name in names if name not in tool.fixed for bound in self._on(name)]

    def _on(self, *steps: str) -> list[JsonObject]:
        path, step = join_path(steps), steps[-1]
        if not (_PLAIN_KEY.fullmatch(step) or step == EVERY):
            self.free.append(path)
            return []
        found = [value for arguments in self._sample for value in values_at(arguments, path)]
        given = [value for value in found if value is not MISSING and value is not None]
        absent = {"arg": path, "exists": False}
        if not given:
            return [] if step == EVERY else [absent]
        if all(isinstance(value, dict) for value in given):
            keys = dict.fromkeys(key for value in given for key in value)
            conditions = [condition for key in keys for condition in self._on(*steps, key)]
            self.free.append(f"other members of {path}")
        elif all(isinstance(value, list) for value in given):
            longest = max(len(values_at(arguments, f"{path}.{EVERY}")) for arguments in self._sample)
            conditions = [{"count": f"{path}.{EVERY}", "lte": longest}, *self._on(*steps, EVERY)]
        elif not (conditions := list(_on_values(steps, given, self._tool))):
            self.free.append(path)
        if conditions and len(given) < len(found):
            return [{"any": [absent, {"all": conditions}]}]
        return conditions


def _on_values(steps: tuple[str, ...], values: Sequence[Json], tool: Tool) -> Iterator[JsonObject]:
    path = join_path(steps)
    kind, name = tool.args.get(path), next(step for step in reversed(steps) if step != EVERY)
    if kind == TEXT or any(isinstance(value, dict | list) for value in values):
        return
    is_id = kind not in (None, ANY) or _NAMES_AN_ID.search(name)
    if not is_id and all(as_decimal(value) is not None for value in values):
        # Without a floor, a negative amount of any size would pass.
        yield {"arg": path, "gte": min(0, *values)}
        yield {"arg": path, "lte": max(values)}
        return
    distinct = list({repr(value): value for value in values}.values())
    # The loader would read `${NAME}` in a value from the environment.
    quotable = [value for value in distinct if not VARIABLE.search(str(value))]
    if quotable and len(distinct) <= _SMALL_SET:
        yield {"arg": path, "in": sorted(quotable, key=repr)}
