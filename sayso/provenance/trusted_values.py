"""What one result vouches for. It is worked out once, when the result arrives."""

from bisect import bisect_left
from collections.abc import Iterator

from sayso.config.model import Tenant
from sayso.jsondata import Json
from sayso.paths import EVERY, join_path, split_path, values_at
from sayso.provenance.links import links_in
from sayso.provenance.values import keys_and_values, matches_known, occurs_whole, spelling, with_scheme

_SINGLE = (str, int, float)

Vouchers = dict[str, list[str]]
"""Spellings in sorted order, with links' schemes, by the `trusted` path that carried them."""


def vouchers_of(tenant: Tenant, tool: str, arguments: Json, result: Json) -> Vouchers:
    """An echo of the call's own arguments is left out: if it was vouched for before, it still is."""
    settings = tenant.tools[tool]
    chosen = {name: value for name, value in arguments.items() if name not in settings.fixed}
    sent = "\n".join(map(spelling, keys_and_values(list(chosen.values())))).lower()
    vouchers = {}
    for path, trusted in settings.trusted.items():
        if trusted.author is None:
            carried = set(map(with_scheme, _singles(values_at(result, path))))
        else:
            carried = set(_by_known_authors(tenant, path, trusted.author, trusted.author_in, result))
        if kept := [value for value in carried if not _is_echo(spelling(value).lower(), sent)]:
            vouchers[path] = sorted(kept)
    return vouchers


def is_among(value: str, spellings: list[str]) -> bool:
    at = bisect_left(spellings, value)
    return at < len(spellings) and spellings[at] == value


def _is_echo(value: str, sent: str) -> bool:
    # A tool may return part of what it was sent. But a short id turns up inside other values by chance.
    return value in sent and (not value.isalnum() or occurs_whole(value, sent))


def _by_known_authors(tenant: Tenant, path: str, author: str, known: str, result: Json) -> Iterator[str]:
    steps = split_path(path)
    in_record = max((at + 1 for at, step in enumerate(steps[:-1]) if step == EVERY), default=0)
    for record in values_at(result, join_path(steps[:in_record])) if in_record else [result]:
        authors = [spelling(each) for each in _singles(values_at(record, author))]
        if authors and all(matches_known(each, tenant.known.get(known, ())) for each in authors):
            for value in _singles(values_at(record, join_path(steps[in_record:]))):
                yield with_scheme(value)
                yield from links_in(str(value))


def _singles(found: list[Json]) -> list[Json]:
    """A path may end at a list of values. A map there would bring in fields that nobody declared."""
    return [
        each
        for value in found
        for each in (value if isinstance(value, list) else (value,))
        if isinstance(each, _SINGLE) and each != ""
    ]
