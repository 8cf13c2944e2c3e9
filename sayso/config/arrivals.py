"""Tells whether a file was put in place whole, or written where it stands.

Its status cannot tell. An editor that deletes the file and writes it anew leaves the same times as a
rename does, and may get the same inode number or another. So this asks Linux's inotify.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MODIFY, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _OVERFLOW = 0x2, 0x40, 0x80, 0x100, 0x200, 0x4000
_EVENT = struct.Struct("iIII")


class Arrivals:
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
            return any(link.lstat().st_ctime_ns >= written_at for link in _links_to(self._path))
        except (OSError, ValueError):
            return False

    def forget(self) -> None:
        """Let the events so far say nothing about the next change."""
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


def _links_to(path: Path) -> Iterator[Path]:
    """Yield every symbolic link that is followed on the way to a file."""
    for part in (path, *path.parents):
        if part.is_symlink():
            yield part
            yield from _links_to(part.parent.resolve() / part.readlink())
