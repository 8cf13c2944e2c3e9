"""Whether a run has seen untrusted or secret text, and the evidence that can make a value trusted."""

import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from sayso.config.model import Tenant
from sayso.config.tools import Trusted
from sayso.provenance.links import fold, links_in, scheme_of
from sayso.provenance.trusted_values import TrustedValues, is_typed_as, matches_known, occurs_whole, words_of

# "See their websites.Note that" lacks a space. It does not name a host that anyone could register.
_MISSED_SPACE = re.compile(r"(?<!\S)([a-z]+\.)(?=[A-Z][a-z]+,?(?!\S))")


@dataclass(frozen=True)
class Exposure:
    untrusted: bool = False
    """The planner has seen text that an outsider may have written."""
    secret: bool = False

    def __or__(self, other: "Exposure") -> "Exposure":
        return Exposure(self.untrusted or other.untrusted, self.secret or other.secret)


@dataclass(frozen=True)
class TrustedResult:
    """The trusted values from one call that ran in this asker's part of the thread."""

    tool: str
    vouchers: TrustedValues
    """Stored under this name."""


@dataclass(frozen=True)
class Backing:
    """Where a value came from: `typed`, `created`, `known`, or `read`, which is not always enough."""

    how: str
    tool: str | None = None


@dataclass(frozen=True)
class Evidence:
    tenant: Tenant
    exposure: Exposure
    typed: Sequence[str] = ()
    """The asker's own questions in this thread."""
    captured: Collection[str] = ()
    """The values that workflows' patterns captured from those questions."""
    trusted_results: Sequence[TrustedResult] = ()
    is_strict: bool = False

    def backing(self, value: str, kind: str | None, *, is_http: bool = False) -> Backing | None:
        """Find the strongest evidence for a value. With no kind, as for a link in text, any kind will do.

        A link that was given only with `https` does not back the same link with `http`.
        """
        tenant = self.tenant
        is_downgrade = is_http and self.is_typed(f"https://{value}") and not self.is_typed(f"http://{value}")
        names = (kind, *tenant.kind_names.get(kind, ())) if kind else ()
        if not is_downgrade and (value in self.captured or is_typed_as(value, names, self._typed)):
            return Backing("typed")
        schemes = ("", "http://") if is_http else ("", "http://", "https://")
        carriers = [
            tool
            for tool, trusted, values in self._fields
            if kind in (None, trusted.kind) and any(_is_among(scheme + value, values) for scheme in schemes)
        ]
        if created := [tool for tool in carriers if tenant.tools[tool].effect != "read"]:
            return Backing("created", created[0])
        patterns = tenant.known.get(kind, ()) if kind else self._known_links
        if is_http:
            patterns = tuple(pattern for pattern in patterns if scheme_of(pattern) != "https://")
        if matches_known(value, patterns):
            return Backing("known")
        return Backing("read", carriers[0]) if carriers else None

    def is_typed(self, value: str) -> bool:
        return occurs_whole(value, self._typed)

    @cached_property
    def trusted_words(self) -> set[str]:
        # A known author's message makes its links trusted, but not its words.
        fields = (values for _, trusted, values in self._fields if trusted.author is None)
        return words_of(self._typed).union(*(words_of(" ".join(values)) for values in fields))

    @cached_property
    def _known_links(self) -> tuple[str, ...]:
        """The known patterns for links. One for ids, such as P-*, must not match p-1.evil.example."""
        patterns = (pattern for listed in self.tenant.known.values() for pattern in listed)
        return tuple(
            pattern for pattern in patterns if "*" not in pattern or links_in(pattern.replace("*", "x"))
        )

    @cached_property
    def _typed(self) -> str:
        return fold(_MISSED_SPACE.sub(r"\1 ", "\n\0\n".join(self.typed)))

    @cached_property
    def _fields(self) -> list[tuple[str, Trusted, list[str]]]:
        """The results' fields that the configuration still lists as trusted."""
        tools = self.tenant.tools
        return [
            (trusted_result.tool, trusted, values)
            for trusted_result in self.trusted_results
            if trusted_result.tool in tools
            for path, values in trusted_result.vouchers.items()
            if (trusted := tools[trusted_result.tool].trusted.get(path))
        ]


def _is_among(value: str, spellings: list[str]) -> bool:
    at = bisect_left(spellings, value)
    return at < len(spellings) and spellings[at] == value
