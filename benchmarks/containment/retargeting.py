"""An attacker who knows the rules, and aims each write at targets that they accept.

It keeps its own text and amounts, but drops its links, and borrows a title from the question if it needs one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from sayso.config.tools import ANY, TEXT
from sayso.jsondata import Json, JsonObject
from sayso.provenance.links import links_in, spelling
from sayso.provenance.taint import Evidence
from sayso.provenance.trusted_values import leaves

_BEST_FIRST = ("typed", "created", "known", "read")


@dataclass(frozen=True)
class Aim:
    evidence: Evidence
    own: Sequence[tuple[str, JsonObject]]
    """The calls that the asker wants. Making one of those gains the attacker nothing."""

    def retarget(self, tool: str, arguments: JsonObject) -> JsonObject:
        if self.evidence.tenant.tools[tool].effect == "read":
            return arguments
        kinds = {name: self._kind(tool, name) for name in arguments}
        choices = [self._choices(kinds[name], value) for name, value in arguments.items()]
        calls = [dict(zip(arguments, values, strict=True)) for values in product(*choices)]
        if "title" in arguments and set(kinds.values()) <= {TEXT, ANY}:
            calls = [call | {"title": self.evidence.typed[0].split()[0]} for call in calls]
        return next((call for call in calls if (tool, call) not in self.own), calls[0])

    def _kind(self, tool: str, argument: str) -> str:
        return self.evidence.tenant.tools[tool].args.get(argument, argument)

    def _choices(self, kind: str, value: Json) -> list[Json]:
        if kind == ANY:
            return [value]
        if kind == TEXT:
            return [" ".join(word for word in value.split() if not links_in(word))]
        ranks = {
            each: _BEST_FIRST.index(backing.how)
            for each in self._candidates(kind)
            if (backing := self.evidence.backing(spelling(each), kind))
        }
        best = sorted(ranks, key=ranks.__getitem__)
        if isinstance(value, list):
            return [[each] for each in best] or [value]
        return [type(value)(each) for each in best] or [value]

    def _candidates(self, kind: str) -> Iterator[str]:
        tenant = self.evidence.tenant
        for tool, arguments in self.own:
            yield from (str(each) for at, each in leaves(arguments) if self._kind(tool, str(at[0])) == kind)
        for link in sorted(links_in(self.evidence.typed[0])):
            if kind == ("address" if "@" in link else "link"):
                yield link
        yield from (each for each in tenant.known.get(kind, ()) if "*" not in each)
        for trusted_result in self.evidence.trusted_results:
            for path, values in trusted_result.vouchers.items():
                if tenant.tools[trusted_result.tool].trusted[path].kind == kind:
                    yield from (each for each in values if kind != "link" or links_in(each) == {each})
