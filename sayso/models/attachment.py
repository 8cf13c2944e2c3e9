"""Material that comes with a question, and that the asker did not type."""

from dataclasses import dataclass
from typing import Literal

from sayso.jsondata import Json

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
