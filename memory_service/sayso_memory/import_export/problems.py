"""What is wrong with a file, by line."""

from sayso import redaction
from sayso.errors import BadInput
from sayso_memory.credentials import holds_credential

_MOST_SHOWN = 50
_MOST_ALIKE = 5
_LONGEST_QUOTE = 40


class BadFile(BadInput):
    """The fault is in the file, and not in how the command was given."""


class BadLine(BadFile):
    """A fault that no reading can get past."""

    def __init__(self, line: int, what: str) -> None:
        super().__init__(f"Line {line}: {what}")
        self.line = line
        self.what = what


class Problems:
    """Every bad row is counted, and only so many are kept. One common fault cannot hide the rare ones."""

    def __init__(self) -> None:
        self.count = 0
        self._shown: list[tuple[int, str]] = []
        self._alike: dict[str, int] = {}

    def add(self, line: int, what: str) -> None:
        self.count += 1
        if len(self._shown) < _MOST_SHOWN:
            kind = "".join(what.split('"')[::2])  # the message, less the values that it quotes
            self._alike[kind] = self._alike.get(kind, 0) + 1
            if self._alike[kind] <= _MOST_ALIKE or self.count <= _MOST_SHOWN // 2:
                self._shown.append((line, what))

    def add_last(self, fault: BadLine) -> None:
        self.count += 1
        self._shown.append((fault.line, fault.what))

    def raise_any(self) -> None:
        if not self.count:
            return
        lines = [f"Line {line}: {what}" for line, what in sorted(self._shown, key=lambda shown: shown[0])]
        if hidden := self.count - len(lines):
            lines.append(f"And {hidden:,} more.")
        raise BadFile("\n".join(lines))


def quoted(text: str) -> str:
    if holds_credential(text) or redaction.scrub(text) != text:
        return "A credential"
    short = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
    return '"{}"'.format(short.replace("\n", r"\n"))
