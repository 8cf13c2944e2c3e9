"""Tells from a media type and a schema whether a value is sent as JSON, a form, text or a file."""

import re

from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.openapi.document import SpecDocument, as_list

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
TEXT = "text/plain"
BYTES = "application/octet-stream"
JSON_TYPE = re.compile(r"application/(?:[\w.+-]+\+)?json|text/json", re.ASCII)

_BINARY_TYPE = re.compile(r"(?:image|audio|video)/.+|application/(?:octet-stream|pdf|zip)")


def is_text(media_type: str) -> bool:
    """Return whether a body of this type is one text, unless it is a file."""
    return media_type not in (FORM, MULTIPART) and not JSON_TYPE.fullmatch(media_type)


def is_whole_file(document: SpecDocument, media_type: str, schema: Json) -> bool:
    """Return whether a body of this type and schema is the bytes of one file."""
    if media_type == TEXT or not is_text(media_type):
        return False
    return bool(_BINARY_TYPE.fullmatch(media_type)) or is_file(document, schema)


def is_file(document: SpecDocument, schema: Json) -> bool:
    """Return whether a schema stands for raw bytes, in OpenAPI 3.0's words, 3.1's or Swagger's."""
    return any(
        "binary" in (part.get("format"), part.get("contentEncoding"))
        or part.get("type") == "file"
        or ("contentEncoding" not in part and _BINARY_TYPE.fullmatch(str(part.get("contentMediaType"))))
        for part in with_branches(document, schema)
    )


def with_branches(document: SpecDocument, schema: Json) -> list[JsonObject]:
    """Return a schema's conjuncts, and those of each of its alternatives."""
    parts = document.conjuncts(schema)
    branches = [
        branch for part in parts for key in ("anyOf", "oneOf") for branch in as_list(part.get(key), key)
    ]
    return parts + [part for branch in branches for part in document.conjuncts(branch)]
