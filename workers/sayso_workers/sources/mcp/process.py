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

from sayso.config.sources import McpServer, Sandbox
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso.redaction import scrub
from sayso.threads import finishes_within, on_own_thread
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.mcp.sandbox import PRIVATE_TMP, confined

# The worker's other variables hold other tenants' credentials.
INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
INHERITED_IN_A_SANDBOX = ("LANG", "LC_ALL", "PATH", "TZ")
GRACE_SECONDS = 1.0
STDERR_TAIL_CHARACTERS = 2000
_CHUNK_BYTES = 64 * 1024


class ServerProcess:
    def __init__(self, server: McpServer, sandbox: Sandbox | None, folder: Path) -> None:
        self.name = server.command[0]
        """As it is written in the configuration: expanded, it could hold a secret."""
        self.is_sandboxed = sandbox is not None
        self._child = _spawn_on_lasting_thread(server, sandbox, folder)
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
        # Far more is kept than is shown, so that a secret at the cut is still whole when it is looked for.
        tail = scrub(self._stderr_tail.decode(errors="replace")).strip()[-STDERR_TAIL_CHARACTERS:]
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
                self._stderr_tail = (self._stderr_tail + chunk)[-_CHUNK_BYTES:]
                time.sleep(0.001)  # a flood then slows the server, not the worker


def _write_all(pipe: int, data: bytes) -> bool:
    try:
        while data:
            data = data[os.write(pipe, data) :]
    except OSError:
        return False
    return True


def _spawn_on_lasting_thread(
    server: McpServer, sandbox: Sandbox | None, folder: Path
) -> subprocess.Popen[bytes]:
    """Linux takes the thread that started a sandbox for its parent, and kills the sandbox when that ends."""
    spawned: Future[subprocess.Popen[bytes]] = Future()

    def be_its_parent() -> None:
        try:
            spawned.set_result(_spawn(server, sandbox, folder))
        except Exception as error:  # noqa: BLE001 - it belongs to whoever waits
            spawned.set_exception(error)
        else:
            spawned.result().wait()

    on_own_thread(be_its_parent, "server-parent")
    return spawned.result()


def _spawn(server: McpServer, sandbox: Sandbox | None, folder: Path) -> subprocess.Popen[bytes]:
    try:
        env = _environment(server, sandbox)
        command = _command(server, env.get("PATH", os.defpath))
        if sandbox is not None:
            command = confined(command, sandbox, folder, env.get("PATH", os.defpath))
        return subprocess.Popen(  # noqa: S603 - the operator's own command, with no shell
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except SetupError as error:
        raise SourceUnavailable(str(error)) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SourceUnavailable(f"The command {server.command[0]} cannot be run: {reason}.") from None


def _environment(server: McpServer, sandbox: Sandbox | None) -> dict[str, str]:
    inherited, own = (INHERITED, {}) if sandbox is None else (INHERITED_IN_A_SANDBOX, {"HOME": PRIVATE_TMP})
    own |= {name: expand(value) for name, value in server.env.items()}
    return {name: os.environ[name] for name in inherited if name in os.environ} | own


def _command(server: McpServer, search_path: str) -> list[str]:
    program, *arguments = map(expand, server.command)
    # Beside the interpreter is where pip puts a server when the environment is not activated.
    places = os.pathsep.join([search_path, str(Path(sys.executable).parent)])
    found = program if os.sep in program else shutil.which(program, path=places)
    if found is None:
        raise SetupError(f"The command {server.command[0]} is not on PATH, or installed beside Sayso.")
    return [found, *arguments]
