"""Reading a file as text, whichever editor saved it."""

import json
import re
import stat
from pathlib import Path

from sayso.config.problems import ConfigError, Problem

MAX_FILE_BYTES = 4 * 1024 * 1024

_LINE_END = re.compile(r"\r+\n|\r")


def read_text(path: Path, when_missing: str = "Check the path.") -> str:
    """UTF-8, UTF-16 or UTF-32, with line ends made `\\n`. Raises `ConfigError`."""
    data = _read_bytes(path, when_missing)
    encoding = json.detect_encoding(data)  # YAML tells its encodings apart just as JSON does
    try:
        return _LINE_END.sub("\n", data.decode(encoding)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        # Guessing a code page could misspell the very name that a deny rule is meant to match.
        before = error.object[: error.start].decode(encoding, errors="replace")
        what = f"the byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        fix = "Save the file as UTF-8; it may be in an older encoding, such as Windows-1252."
        raise ConfigError(path, [Problem(before.count("\n") + 1, (), what, fix)]) from None


def _read_bytes(path: Path, when_missing: str) -> bytes:
    def refusal(what: str, fix: str) -> ConfigError:
        return ConfigError(path, [Problem(None, (), what, fix)])

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a directory" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
            raise refusal(f"this is {kind}", "Give the path of a YAML file.")
        if status.st_size > MAX_FILE_BYTES:
            raise refusal(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", "Check the path.")
        return path.read_bytes()
    except FileNotFoundError:
        raise refusal("there is no such file", when_missing) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise refusal(f"the file cannot be read ({reason})", "Check the path and its permissions.") from None
