"""A tenant's sources."""

import re
from collections.abc import Iterator

from sayso.config.checks.common import check_one_of, check_url
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted

_KINDS = ("python", "mcp", "openapi")
_MCP_KEYS = {"command": ("env",), "url": ("token", "oauth", "headers", "proxy", "allow_insecure_http")}
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_OWN_HEADERS = ("connection", "content-length", "host", "transfer-encoding")


def check_sources(tenant: Node) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        if isinstance(source.value, dict):
            yield from _check_kind(source)
            yield from _check_openapi(source)
            yield from _check_mcp(source["mcp"])
            yield from _check_sandbox(source)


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
                fix = (
                    "Move it under `mcp`."
                    if key == "headers" and source["mcp"]["url"].given
                    else "Remove it."
                )
                yield source[key].problem("only an `openapi` source takes this key", fix)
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


def _check_mcp(server: Node) -> Iterator[Problem]:
    if server["command"].value != []:  # which is refused as empty
        yield from check_one_of(server, "command", "url")
    for needed, keys in _MCP_KEYS.items():
        for key in keys:
            if _is_set(server[key]) and not server[needed].given:
                yield server[key].problem(f"only a server with a `{needed}` takes this key", "Remove it.")
    for url in (server["url"], server["proxy"], server["oauth"]["issuer"]):
        yield from check_url(url)
    yield from _check_headers(server["headers"])
    ways = [key for key in ("token", "oauth") if server[key].given]
    ways += [f"headers.{name}" for name in server["headers"].entries if name.lower() == "authorization"]
    if len(ways) > 1:
        yield server.problem(f"this has both `{ways[0]}` and `{ways[1]}`", "Keep one of them.")


def _check_sandbox(source: Node) -> Iterator[Problem]:
    sandbox = source["sandbox"]
    if sandbox.given and sandbox.value is not False and not source["mcp"]["command"].given:
        fix = "Remove it, or run these tools as a server with `mcp.command`."
        yield sandbox.problem("only a stdio MCP server can run in a sandbox", fix)
    for path in (*sandbox["read"].items, *sandbox["write"].items):
        if path.text == "":
            yield path.problem("this path is empty", "Write . for the configuration's own folder.")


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
