"""Completes an approval's reason with where a value came from, which the audit trail may not hold."""

import re

from sayso.config.tools import TEXT, Tool
from sayso.jsondata import Json, JsonObject
from sayso.messages import Translator
from sayso.policy.reasons import field_name
from sayso.provenance.tracing import declared_kind

# A planner chooses the keys of a free-form map, and could write a sentence in one.
_PLAIN_PATH = re.compile(r"(?:[\w-]{1,30}\.){0,8}[\w-]{1,30}")


def reason_for_approver(say: Translator, tool: Tool | None, reason: str, origins: Json) -> str:
    """Name the first doubtful value and its origin, if that is why the call asks."""
    doubtful = [origin for origin in origins or () if not origin["vouched"]]
    if not doubtful or reason not in (say("doubt_target"), say("doubt_link")):
        return reason
    first, *others = doubtful
    path = first["path"]
    field = field_name(say, tool, path if _PLAIN_PATH.fullmatch(path) else "")
    is_in_text = tool and declared_kind(tool, tuple(path.split("."))) == TEXT
    sentences = [say("check_link_in", field=field) if is_in_text else say("check_fields", fields=field)]
    sentences.append(_came_from(say, first))
    if others:
        sentences.append(say("check_other_values", count=len(others)))
    return " ".join(sentences)


def places_seen(say: Translator, origin: JsonObject) -> str:
    """List the calls whose results hold the value."""
    places = ", ".join(
        f"{place['tool']} ({place['arguments']})".removesuffix(" ()") for place in origin["seen_in"]
    )
    more = origin.get("seen_in_more")
    return say("origin_more_places", places=places, count=more) if more else places


def _came_from(say: Translator, origin: JsonObject) -> str:
    if origin["how"] is not None:
        return say("came_from_choice", tool=origin["tool"]) if origin["tool"] else say("came_from_known")
    if origin.get("typed_not_as"):
        return say("came_as_other")
    return (
        say("came_from", places=places) if (places := places_seen(say, origin)) else say("came_from_nowhere")
    )
