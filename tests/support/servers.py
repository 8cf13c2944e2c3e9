"""Real PostgreSQL, PgBouncer and Redis servers on free loopback ports, for tests and benchmarks."""

import atexit
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import psycopg

from tests.support.waiting import eventually

PATIENCE_SECONDS = 60
THROUGH_POOLER = bool(os.environ.get("SAYSO_TEST_POOLER"))
"""Whether tests and benchmarks reach their databases through PgBouncer."""

# A killed test process runs no clean-up, but its pipes do close. This waits for that, then cleans up for it.
_GUARD = 'read -r _ || { kill -s "$1" "$2"; sleep 1; rm -rf -- "$3"; }'


def free_port() -> int:
    """It stays reserved, or another test's server could take it while ours starts, and answer for it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = int(holder.getsockname()[1])
    if sys.platform == "linux":
        atexit.register(holder.close)
    else:
        holder.close()  # only Linux lets a server that names the port share it
    return port


def missing_binaries(pooled: bool = THROUGH_POOLER) -> str | None:
    """Why the servers cannot be started on this machine, or None if they can."""
    found = {"postgresql": _postgres_binaries(), "redis-server": shutil.which("redis-server")}
    if pooled:
        found["pgbouncer"] = _pgbouncer_program()
    missing = [name for name, path in found.items() if path is None]
    if not missing:
        return None
    return f"Not installed: {', '.join(missing)} (on Debian: apt-get install {' '.join(missing)})"


class _Server(ABC):
    _crash_signal: signal.Signals
    _folder: Path

    def __init__(self) -> None:
        self.port = 0
        self._running: tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]] | None = None

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix=f"sayso-{type(self).__name__.lower()}-"))
        try:
            self._prepare()
            self.port = free_port()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def pid(self) -> int:
        assert self._running, "The server is not running."
        return self._running[0].pid

    def start(self) -> None:
        """Start on the same port as before, and return once the server answers."""
        if self._running is not None:
            return
        log_path = self._folder / "server.log"
        with log_path.open("ab") as log:
            server = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._process_options()
            )
        crash = self._crash_signal.name.removeprefix("SIG")
        guard = subprocess.Popen(
            ["sh", "-c", _GUARD, "guard", crash, str(server.pid), self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._running = server, guard
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._answers():
            if server.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log_path.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Stop as a crash would, with no chance to save anything."""
        self._end(self._crash_signal)

    def _end(self, how: signal.Signals) -> None:
        if self._running is None:
            return
        server, guard = self._running
        server.send_signal(how)
        server.wait(PATIENCE_SECONDS)
        guard.communicate(b"dismissed\n")
        self._running = None

    def _process_options(self) -> dict[str, Any]:
        return {"cwd": self._folder}

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _answers(self) -> bool: ...


class _UnprivilegedServer(_Server):
    def _process_options(self) -> dict[str, Any]:
        options = super()._process_options()
        if owner := _unprivileged_user():
            options |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        return options

    def _prepare(self) -> None:
        if owner := _unprivileged_user():
            os.chown(self._folder, owner.pw_uid, owner.pw_gid)


class PgBouncer(_UnprivilegedServer):
    """In transaction mode, before every database at the port `target`. Its pools have their defaults."""

    _crash_signal = signal.SIGKILL

    def __init__(self, target: int) -> None:
        super().__init__()
        self._target = target

    def _prepare(self) -> None:
        super()._prepare()
        (self._folder / "users.txt").write_text('"sayso" ""\n')

    def _command(self) -> list[str]:
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._target}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\n"
        )
        return [str(_pgbouncer_program()), "pgbouncer.ini"]

    def _answers(self) -> bool:
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", self.port)) == 0


class Postgres(_UnprivilegedServer):
    """Tests leave `fsync` off for speed. A benchmark turns it on, or its figures mean nothing."""

    # Unlike SIGKILL, this takes the backends down too. The next start recovers from the log all the same.
    _crash_signal = signal.SIGQUIT

    def __init__(self, fsync: bool = False, pooled: bool = THROUGH_POOLER) -> None:
        super().__init__()
        self._fsync, self._is_pooled = fsync, pooled
        self._database_numbers = itertools.count(1)
        self._pooler: PgBouncer | None = None
        self._held = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._held.close()
        super().__exit__()

    def new_database(self) -> str:
        """The URL of a new, empty database. If the server is `pooled`, it leads through PgBouncer."""
        name = f"sayso_{next(self._database_numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        if not self._is_pooled:
            return self._url(name)
        self._pooler = self._pooler or self._held.enter_context(PgBouncer(self.port))
        return f"postgresql://sayso@127.0.0.1:{self._pooler.port}/{name}"

    def direct(self, url: str) -> str:
        """The same database past any pooler, for `pg_dump` and `pg_restore`, which change their session."""
        return self._url(url.rpartition("/")[2])

    def disconnect(self, url: str) -> None:
        """End every session with a database."""
        sessions = f"pg_stat_activity WHERE datname = '{url.rpartition('/')[2]}'"
        self.execute(f"SELECT pg_terminate_backend(pid, {PATIENCE_SECONDS * 1000}) FROM {sessions}")

    def restart(self, clean: bool) -> None:
        self._end(signal.SIGINT if clean else self._crash_signal)
        self.start()

    def dump(self, database: str) -> Path:
        """Back a database up, as the operations guide does."""
        self._run("pg_dump", "--format=custom", f"--file={database}.dump", self._url(database))
        return self._folder / f"{database}.dump"

    def restore(self, dump: Path) -> None:
        """Drop the database that a dump was taken of, and make it again. Nobody may be connected to it."""
        self._run("pg_restore", "--clean", "--create", f"--dbname={self._url('postgres')}", str(dump))

    def execute(self, statement: str) -> list[Any]:
        """Run a statement about the whole server, and return its rows."""
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def _run(self, program: str, *arguments: str) -> None:
        command = [_postgres_program(program), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self._process_options())
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr}")

    def _url(self, database: str) -> str:
        return f"postgresql://sayso@127.0.0.1:{self.port}/{database}"

    def _prepare(self) -> None:
        super()._prepare()
        self._make_data()

    def _make_data(self) -> None:
        options = ["--username=sayso", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run("initdb", "--pgdata=data", *options)

    def _command(self) -> list[str]:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            # PgBouncer keeps its sessions with the databases of finished tests for ten minutes.
            "max_connections": 500 if self._is_pooled else 200,
            "fsync": "on" if self._fsync else "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [_postgres_program("postgres"), "-D", "data", *options]

    def _answers(self) -> bool:
        try:
            psycopg.connect(self._url("postgres"), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class Standby(Postgres):
    """A streaming copy of a running server. Once promoted, it can have a standby of its own."""

    def __init__(self, primary: Postgres, through: int | None = None) -> None:
        """`through` is the port of a `Link` to the primary, which can keep commits from the standby."""
        super().__init__(primary._fsync, primary._is_pooled)
        self._primary, self._source = primary, through or primary.port
        self._database_numbers = primary._database_numbers

    def catch_up(self, *, synchronous: bool) -> None:
        """Return once it streams. If `synchronous`, the primary then confirms no commit that it lacks."""
        if synchronous:
            self._primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            self._primary.execute("SELECT pg_reload_conf()")
        in_step = (
            "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming' "
            f"AND sync_state = '{'sync' if synchronous else 'async'}'"
        )
        eventually(lambda: self._primary.execute(in_step), "the standby to catch up", PATIENCE_SECONDS)

    def promote(self) -> None:
        if self.execute(f"SELECT pg_promote(true, {PATIENCE_SECONDS})") != [(True,)]:
            raise RuntimeError("The standby was not promoted.")

    def _make_data(self) -> None:
        source = f"--dbname=postgresql://sayso@127.0.0.1:{self._source}/postgres"
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        self._run("pg_basebackup", source, "--pgdata=data", *options)


class Redis(_Server):
    """It saves nothing, so every start is empty."""

    _crash_signal = signal.SIGKILL

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def _prepare(self) -> None:
        (self._folder / "redis.conf").write_text('bind 127.0.0.1\nsave ""\nappendonly no\n')

    def _command(self) -> list[str]:
        return ["redis-server", "./redis.conf", "--port", str(self.port)]

    def _answers(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False


class RedisCluster(Redis):
    """One node in cluster mode. It serves no slot until it is given some."""

    def _command(self) -> list[str]:
        return [*super()._command(), "--cluster-enabled", "yes", "--cluster-port", str(free_port())]


def _postgres_binaries() -> Path | None:
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    # Debian keeps them off PATH, in one folder for each version.
    folders = [initdb.parent for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return max(folders, key=lambda folder: float(folder.parent.name), default=None)


def _pgbouncer_program() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


def _postgres_program(name: str) -> str:
    folder = _postgres_binaries()
    if folder is None:
        raise RuntimeError(missing_binaries())
    return str(folder / name)


def _unprivileged_user() -> pwd.struct_passwd | None:
    """Whom to run PostgreSQL and PgBouncer as, since they refuse root. None if we are not root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
