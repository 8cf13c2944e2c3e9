"""Material that comes with a question, and that the asker did not type."""

from dataclasses import dataclass, field
from typing import Literal

from sayso.jsondata import Json, JsonObject

AttachmentKind = Literal["thread", "forward", "file", "trigger"]


@dataclass(frozen=True)
class Attachment:
    """One such item. Its name is as untrusted as its content. The field names are stored."""

    kind: AttachmentKind
    name: str
    content: Json = None
    """Text, or any other JSON value. None if nothing of it could be read."""
    unread: str | None = None
    """Why some or all of it was not read. The asker is told the message `unread_<this>` from `locales/`."""
    file: str | None = None
    """The id of the stored file, which has the original bytes. `content` may then be only its start."""
    picture: str | None = None
    """A JPEG in base64."""
    cuts: list[JsonObject] = field(default_factory=list)
    """Each `Cut` that `content` has, against the whole of the stored file."""
