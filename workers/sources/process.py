"""A server's child process: its start, its pipes and its end.

Threads serve the pipes, so that nothing a child does or fails to do can block the shared loop.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, cast

from sayso.config.sources import McpServer
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso.threads import finishes_within, on_own_thread
from workers.sources.base import SourceUnavailable

# The worker's other variables hold other tenants' credentials.
INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
GRACE_SECONDS = 1.0
STDERR_TAIL_BYTES = 2000
_CHUNK_BYTES = 64 * 1024


class ServerProcess:
    def __init__(self, server: McpServer, folder: Path) -> None:
        self.name = server.command[0]
        """As it is written in the configuration: expanded, it could hold a secret."""
        self._child = _spawn(server, folder)
        self.stdout = cast(IO[bytes], self._child.stdout)
        self._stderr_tail = b""
        self._outgoing: SimpleQueue[tuple[bytes, Future[bool]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._takes_input = True
        self._stderr_closed = on_own_thread(self._keep_stderr_tail, "server-stderr")
        on_own_thread(self._feed_stdin, "server-stdin")
        self.exited = on_own_thread(self._await_exit, "server-exit")

    @property
    def is_running(self) -> bool:
        return self._takes_input and self._child.returncode is None

    def write(self, line: bytes) -> Future[bool]:
        """Queue the line. The future says False if the server certainly did not get all of it."""
        written: Future[bool] = Future()
        with self._lock:
            if self._takes_input:
                self._outgoing.put((line, written))
            else:
                written.set_result(False)
        return written

    def stop(self) -> None:
        """Close its input, then terminate it, then kill it, with whatever it started."""
        self._end_input()
        for harder in (signal.SIGTERM, signal.SIGKILL):
            if finishes_within(self.exited, GRACE_SECONDS):
                return
            self._signal_group(harder)
        finishes_within(self.exited, GRACE_SECONDS)

    def last_words(self) -> str:
        """How it ended, to explain a failed start."""
        finishes_within(self._stderr_closed, GRACE_SECONDS)
        tail = self._stderr_tail.decode(errors="replace").strip()
        status = f"Its exit status was {self._child.returncode}."
        return f"{status} Its last output was:\n{tail}" if tail else status

    def _await_exit(self) -> None:
        self._child.wait()
        self._signal_group(signal.SIGKILL)  # what it left behind would hold the pipes open
        self._end_input()

    def _end_input(self) -> None:
        with self._lock:
            self._takes_input = False
            self._outgoing.put(None)

    def _signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def _feed_stdin(self) -> None:
        with suppress(OSError), cast(IO[bytes], self._child.stdin) as stdin:
            while (item := self._outgoing.get()) is not None:
                line, written = item
                if written.set_running_or_notify_cancel():
                    if not (arrived := _write_all(stdin.fileno(), line)):
                        self._end_input()
                    written.set_result(arrived)

    def _keep_stderr_tail(self) -> None:
        with cast(IO[bytes], self._child.stderr) as stderr:
            while chunk := os.read(stderr.fileno(), _CHUNK_BYTES):
                self._stderr_tail = (self._stderr_tail + chunk)[-STDERR_TAIL_BYTES:]
                time.sleep(0.001)  # a flood then slows the server, not the worker


def _write_all(pipe: int, data: bytes) -> bool:
    try:
        while data:
            data = data[os.write(pipe, data) :]
    except OSError:
        return False
    return True


def _spawn(server: McpServer, folder: Path) -> subprocess.Popen[bytes]:
    try:
        program, *arguments = map(expand, server.command)
        env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        env |= {name: expand(value) for name, value in server.env.items()}
    except SetupError as error:
        raise SourceUnavailable(str(error)) from None
    # Beside the interpreter is where pip puts a server when the environment is not activated.
    places = os.pathsep.join([env.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    found = program if os.sep in program else shutil.which(program, path=places)
    if found is None:
        raise SourceUnavailable(f"The command {server.command[0]} is not on PATH, or installed beside Sayso.")
    try:
        return subprocess.Popen(  # noqa: S603 - the operator's own command, with no shell
            [found, *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SourceUnavailable(f"The command {server.command[0]} cannot be run: {reason}.") from None
