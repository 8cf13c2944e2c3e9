"""Starts, confines and stops the child process of a stdio MCP server.

Threads serve the pipes, so that nothing a child does or fails to do can block the shared loop.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, cast

from sayso.config.live import links_to
from sayso.config.tools import McpServer, Sandbox
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso.redaction import scrub
from sayso.settings import read_settings
from sayso.times import finishes_within, on_own_thread
from sayso_workers.sources.base import SourceUnavailable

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
        self._stderr_tail = b""
        self._outgoing: SimpleQueue[tuple[bytes, Future[bool]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._takes_input = True
        self._spawned: Future[subprocess.Popen[bytes]] = Future()
        self.exited = on_own_thread(lambda: self._run(server, sandbox, folder), "server-parent")
        self._child = self._spawned.result()
        self.stdout = cast(IO[bytes], self._child.stdout)
        self._stderr_closed = on_own_thread(self._keep_stderr_tail, "server-stderr")
        on_own_thread(self._feed_stdin, "server-stdin")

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

    def exit_report(self) -> str:
        """Return the exit status and the last output, to explain a failed start."""
        finishes_within(self._stderr_closed, GRACE_SECONDS)
        # Far more is kept than is shown, so that a secret at the cut is still whole when it is looked for.
        tail = scrub(self._stderr_tail.decode(errors="replace")).strip()[-STDERR_TAIL_CHARACTERS:]
        status = f"Its exit status was {self._child.returncode}."
        return f"{status} Its last output was:\n{tail}" if tail else status

    def _run(self, server: McpServer, sandbox: Sandbox | None, folder: Path) -> None:
        """Start the server, and wait until it exits: Linux kills a sandbox when its parent thread ends."""
        try:
            self._spawned.set_result(_spawn(server, sandbox, folder))
        except Exception as error:  # noqa: BLE001 - the constructor raises it
            self._spawned.set_exception(error)
        self._spawned.result().wait()
        self._signal_group(signal.SIGKILL)  # what it left behind would hold the pipes open
        self._end_input()

    def _end_input(self) -> None:
        with self._lock:
            self._takes_input = False
            self._outgoing.put(None)

    def _signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._spawned.result().pid, number)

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


# The bubblewrap sandbox starts from an empty root, and adds only what the server needs.

PRIVATE_TMP = "/tmp"  # noqa: S108 - the sandbox's own
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"),
)
# Under root, bubblewrap would otherwise leave the capabilities that undo a read-only mount.
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_READ, _WRITE, _EMPTY = "--ro-bind", "--bind", "--tmpfs"


def confined(command: Sequence[str], sandbox: Sandbox, folder: Path, search_path: str) -> list[str]:
    """Return the command wrapped in bubblewrap. Raises `SetupError`."""
    if (bubblewrap := shutil.which("bwrap")) is None:
        raise SetupError(
            "The source has a `sandbox`, but bubblewrap is not installed: there is no bwrap on PATH. "
            "The server is never started without it."
        )
    folder = folder.resolve()
    needed = [*map(Path, _SYSTEM), *installation(folder / command[0], search_path, folder)]
    needed = [path for path in needed if path.exists()]
    listed = _listed(sandbox, folder)
    mounts = {Path(PRIVATE_TMP): _EMPTY} | {path.resolve(): _READ for path in needed}
    mounts |= {path.resolve(): kind for path, kind in listed.items()}
    # These two may lie inside something that is shown, such as /usr, and are then covered over.
    for private in (folder, read_settings().data_dir.resolve()):
        if private not in mounts and private.exists() and _is_shown(private, mounts):
            mounts[private] = _EMPTY
    links = {link for path in (*needed, *listed) for link in links_to(path) if not _is_shown(link, mounts)}
    arguments = [bubblewrap, *_ISOLATION]
    for path in sorted(mounts):  # a folder before what is inside it
        arguments += [_EMPTY, str(path)] if mounts[path] == _EMPTY else [mounts[path], str(path), str(path)]
    for link in sorted(links):
        arguments += ["--symlink", str(link.readlink()), str(link)]
    arguments += ["--proc", "/proc", "--dev", "/dev", "--dir", str(folder), "--remount-ro", "/"]
    return [*arguments, "--chdir", str(folder), "--", *command]


def _listed(sandbox: Sandbox, folder: Path) -> dict[Path, str]:
    writable = [Path(os.path.realpath(folder / expand(written))) for written in sandbox.write]
    listed = {}
    for kind, paths in ((_READ, sandbox.read), (_WRITE, sandbox.write)):
        for written in paths:
            if not (path := folder / expand(written)).exists():
                raise SetupError(f"The sandbox lists {written}, which does not exist.")
            # The server could point such a link anywhere, and be shown that at its next start.
            if any(link.is_relative_to(place) for link in links_to(path) for place in writable):
                raise SetupError(
                    f"The sandbox lists {written}, which follows a link that the server can change."
                )
            listed[path] = kind
    return listed


def _is_shown(path: Path, mounts: Mapping[Path, str]) -> bool:
    return next((mounts[parent] for parent in path.parents if parent in mounts), _EMPTY) != _EMPTY


_VIRTUAL_ENVIRONMENT = ("bin", "lib", "lib64", "pyvenv.cfg")
_MOST_INTERPRETERS = 4


def installation(program: Path, search_path: str, folder: Path) -> Iterator[Path]:
    """Yield the paths that a program needs to start: itself, its libraries, and its interpreter's.

    A whole prefix is never taken, since the folder above a `bin` may be someone's home.
    """
    programs = [program]
    while programs[-1].is_file() and len(programs) <= _MOST_INTERPRETERS:
        if (interpreter := _interpreter(programs[-1], search_path)) is None:
            break
        programs.append(folder / interpreter)
    for executable in programs:
        yield executable
        if (executable.parent.parent / "pyvenv.cfg").is_file():
            yield from (executable.parent.parent / part for part in _VIRTUAL_ENVIRONMENT)
            yield from _base_libraries(executable.parent.parent / "pyvenv.cfg")
        real = Path(os.path.realpath(executable))
        yield from [parent for parent in real.parents if parent.name == "node_modules"][-1:]
        if real.parent.name == "bin" and real.parent.parent != folder:
            yield real.parent.parent / "lib"


def _base_libraries(settings: Path) -> Iterator[Path]:
    """Yield the base Python's libraries, to which a virtual environment made of copies has no link."""
    for line in settings.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "home":
            yield Path(value.strip()).parent / "lib"


def _interpreter(program: Path, search_path: str) -> str | None:
    with program.open("rb") as file:
        first, second = (os.fsdecode(file.readline(1024)) for _ in range(2))
    if not first.startswith("#!") or not (words := first[2:].split()):
        return None
    if second.startswith("'''exec' "):  # how pip and uv name an interpreter whose path is long
        return str(program.resolve().with_name("python"))
    if Path(words[0]).name != "env":
        return words[0]
    name = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), None)
    return shutil.which(name, path=search_path) if name else None
