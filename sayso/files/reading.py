"""Reads a file that somebody sent, in a process with limited time and memory and an empty environment.

The libraries parse hostile bytes in native code. A crash or a zip bomb there costs one file its reading.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import PurePath

from sayso.errors import SetupError
from sayso.files.content import Reading, Reason
from sayso.jsondata import clean, clean_text, shorten
from sayso.redaction import scrub, scrub_json

SECONDS = 30
_CONTENT_BYTES = 64 * 2**20
_LONGEST_NAME = 120
_readers = threading.Semaphore(2)


def read_file(name: str, data: bytes, most_bytes: int) -> Reading:
    """Return what the file holds, or why it is unread. It can take seconds, so hold no transaction."""
    if len(data) > most_bytes:
        return Reading(unread=Reason.TOO_LARGE)
    if not data:
        return Reading(unread=Reason.EMPTY)
    suffix = PurePath(plain_name(name)).suffix.lower()
    command = [sys.executable, "-P", "-m", "sayso.files.formats", suffix, str(SECONDS), str(_CONTENT_BYTES)]
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with _readers, tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        try:
            done = subprocess.run(  # noqa: S603
                command,
                stdin=file,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
                timeout=2 * SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Reading(unread=Reason.TOO_COSTLY)
        except OSError as error:
            raise SetupError(f"The process that reads files could not be started: {error}") from None
    if done.returncode:  # a signal means that it met a limit
        return Reading(unread=Reason.TOO_COSTLY if done.returncode < 0 else Reason.DAMAGED)
    found = json.loads(done.stdout)
    if reason := found.pop("unread"):
        return Reading(unread=Reason(reason))
    return Reading(**scrub_json(clean(found, 8) if b"\\u0000" in done.stdout else found))


def plain_name(name: str) -> str:
    """Return a file's name without its folders, on one short line, and with its suffix."""
    last = scrub(clean_text(name)).replace("\\", "/").rpartition("/")[2]
    printable = "".join(letter if letter.isprintable() else " " for letter in last).strip()
    suffix = PurePath(printable).suffix[:10]
    return shorten(printable, _LONGEST_NAME, mark=f"…{suffix}") or "file"
