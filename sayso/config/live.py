"""The configuration of a running process, which follows its file.

Half a file can be valid, and lack a deny. So a file that was written in place is loaded only once it
has been still for a while, and no write begins meanwhile. A starting process has no earlier file to
go by: it loads what it finds, and holds writes until that file has been still for as long.
"""

import math
import threading
import time
from pathlib import Path
from typing import NamedTuple

import structlog

from sayso.config.arrivals import Arrivals
from sayso.config.loading import read_config_text, read_draft
from sayso.config.model import Config
from sayso.config.problems import ConfigError

log = structlog.get_logger()

RECHECK_SECONDS = 0.25
_STILL_SECONDS = 5
# Other files in the folder cause events too, and the system drops those that nobody reads.
_LOOK_SECONDS = 1


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    """It shows a repaired permission, and a copy that kept its mtime."""


class LiveConfig:
    """Raises `ConfigError` at first. Later, a bad or missing file never replaces a good one."""

    _changing = False
    _maybe_half: Config | None = None

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._looking = threading.Lock()
        self._arrivals = Arrivals(self.path)
        self._looked_at = -math.inf
        # Stamped before it is read, so that a change made during the reading is noticed next time.
        self._note(self._read_stamp())
        self._first_text = read_config_text(path)
        self._config = self._maybe_half = read_draft(path, self._first_text).accept()
        self._look()

    def current(self) -> Config:
        is_due = time.monotonic() > self._looked_at + _LOOK_SECONDS
        if is_due or self._read_stamp() != self._stamp or self._changing:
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
        """Return whether the process started on it, and does not know that its file was whole."""
        return config is self._maybe_half

    def _look(self) -> None:
        if (stamp := self._read_stamp()) != self._stamp:
            self._note(stamp)
        self._looked_at = time.monotonic()
        is_whole = self._arrivals.came_whole() or self._looked_at >= self._still_at
        if self._changing and is_whole:
            self._reload()

    def _note(self, stamp: _Stamp | None) -> None:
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
        if self._read_stamp() != self._stamp:
            self._look()  # it changed again while it was read
            return
        if problems:
            log.error("configuration_refused", keeping=config.fingerprint, problems=problems)
        elif config is not self._config:
            log.info("configuration_reloaded", fingerprint=config.fingerprint)
        self._config = config
        # The first half of a bad file is no good one to fall back on.
        if self.may_be_half(config) and not (problems and text.startswith(self._first_text)):
            self._maybe_half = None
        self._arrivals.forget()
        self._changing = False

    def _read_stamp(self) -> _Stamp | None:
        try:
            status = self.path.stat()
        except (OSError, ValueError):
            return None
        return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
