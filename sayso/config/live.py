"""Reloads the configuration of a running process when its file changes.

Half a file can be valid, and lack a deny rule. So a file that was written in place is loaded only once it
has not changed for a while, and no write begins meanwhile. A starting process has no earlier file to
go by: it loads what it finds, and holds writes until that file has been unchanged for as long.
"""

import ctypes
import math
import os
import struct
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import structlog

from sayso.config.loading import read_config_text, read_draft
from sayso.config.model import Config
from sayso.config.problems import ConfigError

log = structlog.get_logger()

RECHECK_SECONDS = 0.25
_STILL_SECONDS = 5
# Other files in the folder cause events too, and the system drops those that nobody reads.
_LOOK_SECONDS = 1
_MOST_LINKS = 40


class FileStamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    """Changes also when a permission is repaired, or a copy keeps its mtime."""


def file_stamp(path: Path) -> FileStamp | None:
    """Return a value that changes whenever the file does, or None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return FileStamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class LiveConfig:
    """Follows a configuration file. A bad file raises `ConfigError` at first, and is ignored later."""

    _changing = False
    _maybe_half: Config | None = None

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._looking = threading.Lock()
        self._watcher = _FileWatcher(self.path)
        self._looked_at = -math.inf
        # Stamped before it is read, so that a change made during the reading is noticed next time.
        self._note(file_stamp(self.path))
        self._first_text = read_config_text(path)
        self._config = self._maybe_half = read_draft(path, self._first_text).accept()
        self._look()

    def current(self) -> Config:
        is_due = time.monotonic() > self._looked_at + _LOOK_SECONDS
        if is_due or file_stamp(self.path) != self._stamp or self._changing:
            # Other threads wait here, so that none acts on a policy known to be out of date.
            with self._looking:
                self._look()
        return self._config

    def write_delay(self, judged_by: Config) -> float:
        """Return 0 if a write may begin now, or else the seconds after which to judge it again."""
        self.current()
        is_in_force = not self._changing and self._config is judged_by
        return 0 if is_in_force and not self.may_be_half(judged_by) else RECHECK_SECONDS

    def may_be_half(self, config: Config) -> bool:
        """Return whether the process started on this configuration, from a file that may not be whole."""
        return config is self._maybe_half

    def _look(self) -> None:
        if (stamp := file_stamp(self.path)) != self._stamp:
            self._note(stamp)
        self._looked_at = time.monotonic()
        is_whole = self._watcher.came_whole() or self._looked_at >= self._still_at
        if self._changing and is_whole:
            self._reload()

    def _note(self, stamp: FileStamp | None) -> None:
        """Record a change. The file's own time may be wrong, but the change came after the last look."""
        age = max(time.time() - stamp.modified_ns / 1e9, 0) if stamp else 0
        self._still_at = max(time.monotonic() - age, self._looked_at) + _STILL_SECONDS
        self._changing, self._stamp = True, stamp

    def _reload(self) -> None:
        text, config, problems = "", self._config, None
        try:
            text = read_config_text(self.path)
            if not (self.may_be_half(config) and text == self._first_text):
                config = read_draft(self.path, text).accept()
        except ConfigError as error:
            problems = str(error)
        if file_stamp(self.path) != self._stamp:
            self._look()  # it changed again while it was read
            return
        if problems:
            log.error("configuration_refused", keeping=config.fingerprint, problems=problems)
        elif config is not self._config:
            log.info("configuration_reloaded", fingerprint=config.fingerprint)
        self._config = config
        # If the process started on the first half of this bad file, keep holding writes.
        if self.may_be_half(config) and not (problems and text.startswith(self._first_text)):
            self._maybe_half = None
        self._watcher.forget()
        self._changing = False


# A file's status does not show whether it was put in place whole. An editor that deletes the file and writes
# it anew leaves the same times as a rename does, and may get the same inode number. So ask Linux's inotify.

_MODIFY, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _OVERFLOW = 0x2, 0x40, 0x80, 0x100, 0x200, 0x4000
_EVENT = struct.Struct("iIII")


class _FileWatcher:
    """Watches one path. Without inotify, only a swapped symbolic link is known to bring a whole file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._watched: tuple[int, bytes] | None = None
        self._last_event: int | None = None
        self._libc = ctypes.CDLL(None)
        self._inotify = -1
        if sys.platform == "linux":
            self._inotify = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._inotify >= 0:
            weakref.finalize(self, os.close, self._inotify)

    def came_whole(self) -> bool:
        """Return whether the file was renamed or linked into place, and not written to since."""
        self._read_events()
        if self._last_event is not None:
            return self._last_event == _MOVED_TO
        try:
            written_at = self._path.stat().st_ctime_ns
            return any(link.lstat().st_ctime_ns >= written_at for link in links_to(self._path))
        except (OSError, ValueError):
            return False

    def forget(self) -> None:
        """Drop the events so far, so that they do not count for the next change."""
        self._last_event = None

    def _read_events(self) -> None:
        if self._inotify < 0:
            return
        with suppress(BlockingIOError):
            while events := os.read(self._inotify, 65536):
                offset = 0
                while offset < len(events):
                    folder, kind, _cookie, length = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + length
                    name = events[offset - length : offset].rstrip(b"\0")
                    if kind == _OVERFLOW or (folder, name) == self._watched:
                        self._last_event = kind
        target = Path(os.path.realpath(self._path))
        kinds = _MODIFY | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
        folder = self._libc.inotify_add_watch(self._inotify, bytes(target.parent), kinds)
        if (watched := (folder, os.fsencode(target.name))) != self._watched:
            self._watched, self._last_event = watched, None


def links_to(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yield every symbolic link on the way to the path, at its own real location."""
    for step in (*reversed(path.parents), path):
        if depth < _MOST_LINKS and step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from links_to(link.parent / link.readlink(), depth + 1)
