"""A tenant's sources."""

import re
from collections.abc import Iterator

from sayso.config.checks.common import check_url
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted

_KINDS = ("python", "mcp", "openapi")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_OWN_HEADERS = ("connection", "content-length", "host", "transfer-encoding")


def check_sources(tenant: Node) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        if isinstance(source.value, dict):
            yield from _check_kind(source)
            yield from _check_openapi(source)


def _check_kind(source: Node) -> Iterator[Problem]:
    kinds = [kind for kind in _KINDS if source[kind].given]
    if not kinds:
        yield source.problem("this has none of `python`, `mcp` and `openapi`", "Add one of them.")
    elif len(kinds) > 1:
        yield source.problem(f"this has both `{kinds[0]}` and `{kinds[1]}`", "Keep one of them.")
    elif kinds != ["python"] and source["settings"].entries:
        fix = "Use `mcp.env` for a server." if kinds == ["mcp"] else "Use `headers` for an API."
        yield source["settings"].problem("only Python tools receive settings", fix)


def _check_openapi(source: Node) -> Iterator[Problem]:
    if not source["openapi"].given:
        for key in ("base_url", "headers", "idempotency_header"):
            if _is_set(source[key]):
                yield source[key].problem("only an `openapi` source takes this key", "Remove it.")
        return
    if "://" in (source["openapi"].text or ""):
        fix = "Save the document beside this file, so that it changes only when you change it."
        yield source["openapi"].problem("this names a file, not a URL", fix)
    if not source["base_url"].given:
        fix = "Add it, like https://host:port/path."
        yield source["base_url"].problem("this key is required with `openapi`", fix)
    yield from check_url(source["base_url"])
    yield from _check_headers(source["headers"])
    if (name := source["idempotency_header"].text) is not None:
        yield from _check_header_name(source["idempotency_header"], name)


def _check_headers(headers: Node) -> Iterator[Problem]:
    for name, value in headers.entries.items():
        yield from _check_header_name(value, name)
        if not _HEADER_VALUE.fullmatch(value.text or ""):
            yield value.problem("a header cannot carry this value", "Use ASCII, on one line.")


def _check_header_name(node: Node, name: str) -> Iterator[Problem]:
    if not _HEADER_NAME.fullmatch(name):
        yield node.problem(f"{quoted(name)} is not a header's name", "Use letters, digits and -.")
    elif name.lower() in _OWN_HEADERS:
        yield node.problem(f"Sayso sets the header {quoted(name)} itself", "Remove it.")


def _is_set(node: Node) -> bool:
    return node.given and node.value not in ({}, [], False)
