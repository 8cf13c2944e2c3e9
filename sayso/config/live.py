"""The configuration of a running process, which follows its file."""

import threading
from pathlib import Path

import structlog

from sayso.config.loading import load_config
from sayso.config.model import Config
from sayso.config.problems import ConfigError

log = structlog.get_logger()


class LiveConfig:
    """Raises `ConfigError` at first. Later, a bad or missing file never replaces a good one."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._reloading = threading.Lock()
        # Stamped before it is read, so that a change made during the reading is noticed next time.
        self._stamp = self._read_stamp()
        self._config = load_config(path)

    def current(self) -> Config:
        if self._read_stamp() != self._stamp:
            # Other threads wait here, so that none acts on a policy known to be out of date.
            with self._reloading:
                if (stamp := self._read_stamp()) != self._stamp:
                    self._reload()
                    self._stamp = stamp
        return self._config

    def _reload(self) -> None:
        try:
            self._config = load_config(self.path)
        except ConfigError as error:
            log.error("configuration_refused", keeping=self._config.fingerprint, problems=str(error))
        else:
            log.info("configuration_reloaded", fingerprint=self._config.fingerprint)

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except (OSError, ValueError):
            return None
        # The ctime shows a repaired permission, and a copy that kept its mtime.
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
