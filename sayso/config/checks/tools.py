"""Checks a tenant's sources, its tools, and the facts that they give."""

from collections.abc import Iterator
from contextlib import suppress

from sayso.config.builtins import BUILT_INS
from sayso.config.checks.policy import check_roles, roles_held
from sayso.config.nodes import Node, check_names, check_one_of, check_url
from sayso.config.problems import Problem, quoted, suggest
from sayso.config.tools import ANY, HEADER_NAME, HEADER_VALUE, TEXT
from sayso.paths import EVERY, PLACEHOLDER, split_path, through_last_star

_KINDS = ("python", "mcp", "openapi")
_MCP_KEYS = {"command": ("env",), "url": ("token", "oauth", "headers", "proxy", "allow_insecure_http")}
_OWN_HEADERS = ("connection", "content-length", "host", "transfer-encoding")


def check_sources(tenant: Node) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        if isinstance(source.value, dict):
            yield from _check_source_kind(source)
            yield from _check_openapi(source)
            yield from _check_mcp(source["mcp"])
            yield from _check_sandbox(source)


def _check_source_kind(source: Node) -> Iterator[Problem]:
    kinds = [kind for kind in _KINDS if source[kind].given]
    kinds += ["client"] if source["client"].value is True else []
    if not kinds:
        yield source.problem("this has none of `python`, `mcp` and `openapi`", "Add one of them.")
    elif len(kinds) > 1:
        yield source.problem(f"this has both `{kinds[0]}` and `{kinds[1]}`", "Keep one of them.")
    elif kinds != ["python"] and source["settings"].entries:
        fix = "Use `mcp.env` for a server." if kinds == ["mcp"] else "Use `headers` for an API."
        yield source["settings"].problem("only Python tools receive settings", fix)


def _check_openapi(source: Node) -> Iterator[Problem]:
    if not source["openapi"].given:
        for key in ("base_url", "headers", "oauth", "idempotency_header"):
            if _is_set(source[key]):
                is_for_mcp = key in ("headers", "oauth") and source["mcp"]["url"].given
                fix = "Move it under `mcp`." if is_for_mcp else "Remove it."
                yield source[key].problem("only an `openapi` source takes this key", fix)
        return
    if "://" in (source["openapi"].text or ""):
        fix = "Save the document beside this file, so that it changes only when you change it."
        yield source["openapi"].problem("this names a file, not a URL", fix)
    if not source["base_url"].given:
        fix = "Add it, like https://host:port/path."
        yield source["base_url"].problem("this key is required with `openapi`", fix)
    yield from check_url(source["base_url"])
    yield from check_headers(source["headers"])
    yield from check_url(source["oauth"]["token_url"])
    if source["oauth"].given and "authorization" in map(str.lower, source["headers"].entries):
        yield source.problem("this has both `oauth` and `headers.Authorization`", "Keep one of them.")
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
    yield from check_headers(server["headers"])
    yield from _check_oauth(server["oauth"])
    ways = [key for key in ("token", "oauth") if server[key].given]
    ways += [f"headers.{name}" for name in server["headers"].entries if name.lower() == "authorization"]
    if len(ways) > 1:
        yield server.problem(f"this has both `{ways[0]}` and `{ways[1]}`", "Keep one of them.")


def _check_oauth(oauth: Node) -> Iterator[Problem]:
    if not isinstance(oauth.value, dict):
        return
    if not oauth["sign_in"].given:
        for key in ("client_id", "client_secret"):
            if not oauth[key].given:
                yield oauth[key].problem(
                    "this key is required", "Add it, or set `sign_in` to tenant or person."
                )
    elif oauth["client_secret"].given and not oauth["client_id"].given:
        yield oauth["client_id"].problem("this key is required with `client_secret`", "Add it.")


def _check_sandbox(source: Node) -> Iterator[Problem]:
    sandbox = source["sandbox"]
    if sandbox.given and sandbox.value is not False and not source["mcp"]["command"].given:
        fix = "Remove it, or run these tools as a server with `mcp.command`."
        yield sandbox.problem("only a stdio MCP server can run in a sandbox", fix)
    for path in (*sandbox["read"].items, *sandbox["write"].items):
        if path.text == "":
            yield path.problem("this path is empty", "Write . for the configuration's own folder.")


def check_headers(headers: Node) -> Iterator[Problem]:
    for name, value in headers.entries.items():
        yield from _check_header_name(value, name)
        if not HEADER_VALUE.fullmatch(value.text or ""):
            yield value.problem("a header cannot carry this value", "Use ASCII, on one line.")


def _check_header_name(node: Node, name: str) -> Iterator[Problem]:
    if not HEADER_NAME.fullmatch(name):
        yield node.problem(f"{quoted(name)} is not a header's name", "Use letters, digits and -.")
    elif name.lower() in _OWN_HEADERS:
        yield node.problem(f"Sayso sets the header {quoted(name)} itself", "Remove it.")


def _is_set(node: Node) -> bool:
    return node.given and node.value not in ({}, [], False)


HOST_VALUES = ("person", "tenant", "idempotency_key")
_FOR_WRITES = ("key", "lookup", "precheck")
_NEEDS = (("key", "key_ttl"), ("key_ttl", "key"), ("settle_after", "lookup"))


def check_tools(tenant: Node) -> Iterator[Problem]:
    held = roles_held(tenant)
    for tool in tenant["tools"].entries.values():
        yield from check_names(tool["source"], tenant["sources"], "source")
        yield from check_names(tool["approvers"], tenant["approvers"], "approver group")
        yield from check_roles(tool["roles"], held)
        yield from _check_safeguards(tool, tenant)
        yield from _check_provenance(tool, tenant)
        yield from _check_facts(tool, tenant)
        yield from _check_companion(tool["lookup"], tenant["tools"])
        yield from _check_companion(tool["precheck"], tenant["tools"])
        yield from _check_open_to_all(tool["precheck"], tenant["tools"])
        yield from _check_card(tool, tenant["tools"])
        for value in tool["fixed"].entries.values():
            # Beside other keys, `from` is ordinary data, such as one end of a range.
            if list(value.entries) == ["from"] and value["from"].text not in HOST_VALUES:
                fix = suggest(value["from"].text or "", HOST_VALUES)
                yield value["from"].problem("the host has no such value", fix)


def _check_safeguards(tool: Node, tenant: Node) -> Iterator[Problem]:
    """Report a safeguard that cannot apply to this tool, and so would only seem to protect it."""
    source = tenant["sources"][tool["source"].text or ""]
    if tool["effect"].text == "read":
        for key in _FOR_WRITES:
            if tool[key].value:
                yield tool[key].problem("this is for writes, and the tool is a read", f"Remove `{key}`.")
    is_remote = source.given and not source["python"].given
    if tool["inline"].value is True and (tool["effect"].text != "read" or is_remote):
        yield tool["inline"].problem("only a read from a Python source can be inline", "Remove `inline`.")
    for key, needed in _NEEDS:
        if tool[key].value and not tool[needed].given:
            yield tool[key].problem(f"`{key}` needs `{needed}`", f"Add `{needed}`, or remove `{key}`.")


def _check_provenance(tool: Node, tenant: Node) -> Iterator[Problem]:
    for field in tool["trusted"].entries.values():
        kind = field["kind"] if field.entries else field
        if kind.text in (TEXT, ANY):
            yield kind.problem(f"`{kind.text}` is not a kind of target", "Name the kind that it vouches for.")
        authors = field["author_in"].text or "member"
        if field["author"].given and not tenant["known"][authors].given:
            what = f"there is no `known` list named {authors}"
            yield field["author"].problem(what, "List the authors there.")
    if tool["accept_trusted"].value and tool["effect"].text not in (None, "purchase", "delete"):
        fix = "Remove it: other effects accept trusted fields anyway."
        yield tool["accept_trusted"].problem("this is for a purchase or a delete", fix)


def _check_companion(companion: Node, tools: Node) -> Iterator[Problem]:
    name = _name_of(companion)
    yield from check_names(name, tools, "tool")
    if name.text in BUILT_INS and (tool := tools[name.text]).given and not tool["source"].given:
        fix = "Name one of the source's reads."
        yield name.problem("a built-in tool knows nothing of a source's writes", fix)
    if tools[name.text or ""]["effect"].text not in (None, "read"):
        yield name.problem("the host runs this tool without asking, so it must be a read", "Name a read.")


def _check_open_to_all(precheck: Node, tools: Node) -> Iterator[Problem]:
    name = _name_of(precheck)
    read = tools[name.text or ""]
    if read["secret"].value is True or read["roles"].texts:
        yield name.problem(
            "this read is `secret` or has `roles`, but the asker and everyone who sees the card are shown it",
            "List the same read under another name without those, and keep to harmless `fields`.",
        )


def _check_card(tool: Node, tools: Node) -> Iterator[Problem]:
    for path, shown in tool["show"].entries.items():
        yield from _check_companion(shown["lookup"], tools)
        yield from _check_open_to_all(shown["lookup"], tools)
        with suppress(ValueError):  # a misspelt path has its own problem
            yield from _check_same_item(path, shown["lookup"])
    for amount in (*tool["show"].entries.values(), tool["total"]):
        if amount["cents"].value is True and not amount["money"].given:
            yield amount["cents"].problem("`cents` needs `money`", "Add the currency, like `money: EUR`.")


def _check_same_item(shown: str, lookup: Node) -> Iterator[Problem]:
    arguments = lookup["args"]
    if lookup.entries and not arguments.given and split_path(shown)[-1] == EVERY:
        yield lookup.problem("this lookup needs `args`", f"Add them, like {{id: {shown}}}.")
    # Otherwise the card would put one record's name beside another's id.
    paths = [node.text for node in (*arguments.entries.values(), *arguments.items)]
    if arguments.given and shown not in paths:
        yield arguments.problem(
            "none of these is the id that is being named", f"Pass it, like {{id: {shown}}}."
        )
    for node in (*arguments.entries.values(), *arguments.items):
        if (item := through_last_star(node.text or "")) != split_path(shown)[: len(item)]:
            yield node.problem(
                f"this runs over a list that {quoted(shown)} does not",
                f"Make it the same as {quoted(shown)} up to its last *.",
            )


def _name_of(companion: Node) -> Node:
    return companion["tool"] if companion.entries else companion


def _check_facts(tool: Node, tenant: Node) -> Iterator[Problem]:
    if not (facts := tool["facts"]).items:
        return
    if tool["secret"].value is True:
        yield facts.problem("nothing from a secret tool may be remembered", "Remove `facts`.")
    if tenant["sources"][tool["source"].text or ""]["mcp"]["oauth"]["sign_in"].text == "person":
        yield facts.problem("nothing from a person's own account may be remembered", "Remove `facts`.")
    if not tenant["memory"]["sources"].given:
        yield facts.problem("this tenant has no `memory.sources`", "Add the facts' source there.")
        return
    for mapping in facts.items:
        yield from check_names(mapping["source"], tenant["memory"]["sources"], "memory source")
        with suppress(ValueError):  # a misspelt path has its own problem
            yield from _check_stars(mapping)


def _check_stars(mapping: Node) -> Iterator[Problem]:
    value = split_path(mapping["value"].text or "")
    for node in (mapping["subject"], mapping["record"]):
        for path in PLACEHOLDER.findall(node.text or ""):
            if (member := through_last_star(path)) != value[: len(member)]:
                yield node.problem(
                    f"{quoted(path)} runs over a list that `value` does not",
                    "Make it the same as `value` up to its last *.",
                )
