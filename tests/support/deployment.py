"""The product as its users run it: real `sayso` processes, on SQLite or on PostgreSQL and Redis."""

import json
import os
import signal
from contextlib import suppress
from zoneinfo import ZoneInfo

import httpx2
import psutil
import sqlalchemy as sa

from sayso.db import Ledger
from sayso.db.engine import open_engine
from sayso.settings import Settings
from sayso.times import moment
from tests.support.launching import SAYSO, clean_environment, run_sayso, start_sayso
from tests.support.servers import free_port
from tests.support.waiting import eventually

__all__ = ["IDLE_CONFIG", "SAYSO", "Deployment", "clean_environment", "freeze", "run_sayso"]

IDLE_CONFIG = {"version": 1, "tenants": {"idle": {}}}


def freeze(process):
    """Stop a process, and wait until it has stopped. On a busy machine its threads run on for a while."""
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED, "the process to stop")


class Deployment:
    """With servers it has three processes: `web`, `steps` and `tools`. Without, those names all mean one."""

    def __init__(self, folder, postgres=None, redis=None, lease="15s", config=IDLE_CONFIG):
        self.folder = folder
        self.postgres, self.redis = postgres, redis
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = {"config": folder / "sayso.yaml", "data_dir": folder / "data", "lease": lease}
        self.commands = {"web": ["serve", "--port", str(self.port)]}
        if postgres:
            urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
            self.variables |= {**urls, "secret_key": "a key for tests only"}
            self.commands |= {queue: ["worker", "--queue", queue] for queue in ("steps", "tools")}
        self.env = clean_environment(
            **{f"SAYSO_{name.upper()}": str(v) for name, v in self.variables.items()}
        )
        self.settings = Settings(**{"database_url": None, "broker_url": None, **self.variables})
        self.extra_env = {}
        """By process name, for what only that process may know."""
        self.script = SAYSO
        """The Python file that its long-lived processes run."""
        self.processes = {}
        self._log = folder / "log.txt"
        self._clock_moved = 0
        self.configure(config)

    def __enter__(self):
        self.http = httpx2.Client(base_url=self.url, timeout=40, trust_env=False)
        self.ledger = Ledger(open_engine(self.settings))
        try:
            if self.postgres:
                assert self.sayso("migrate").returncode == 0
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self.ledger.engine.dispose()

    def configure(self, config):
        """Every process reads it again by itself."""
        draft = self.folder / "draft.json"
        draft.write_text(config if isinstance(config, str) else json.dumps(config, default=str))
        os.utime(draft, (0, 0))  # a process that starts on a fresh file holds its writes for seconds
        draft.replace(self.variables["config"])

    def sayso(self, *arguments, stdin=""):
        return run_sayso(*arguments, env=self.env, cwd=self.folder, stdin=stdin)

    def start(self, *names):
        """Start those that are not running, and wait until they are ready."""
        starting = [name for name in self._names(names) if name not in self.processes]
        workers_ready = self.log.count("worker started") + len(set(starting) - {"web"})
        for name in starting:
            with self._log.open("ab") as log:
                env = self.env | self.extra_env.get(name, {})
                self.processes[name] = start_sayso(
                    *self.commands[name], env=env, cwd=self.folder, log=log, script=self.script
                )
        eventually(lambda: self._is_ready(workers_ready), "the processes to start", timeout=120)

    def kill(self, *names):
        for name in self._names(names):
            if process := self.processes.pop(name, None):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()  # a fork that has only just begun has no group yet
                process.wait()

    def restart(self, *names):
        self.kill(*names)
        self.start(*names)

    def process(self, name):
        return self.processes[self._names([name])[0]]

    def move_clock(self, seconds):
        """Move the database's clock forward. Leases, deadlines and timers all follow it."""
        self._clock_moved += int(seconds * 1000)
        if self.postgres:
            now = "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)"
            statements = [f"CREATE OR REPLACE VIEW clock AS SELECT {now} + {self._clock_moved} AS now"]
        else:
            now = "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"
            statements = [
                "DROP VIEW clock",
                f"CREATE VIEW clock AS SELECT {now} + {self._clock_moved} AS now",
            ]
        with self.ledger.engine.begin() as connection:
            for statement in statements:
                connection.execute(sa.text(statement))

    def keep_clear_of_midnight(self, zone="UTC"):
        """Move the clock past midnight if that is near, for a test whose day or week must not turn."""
        now = moment(self.sql("SELECT now FROM clock")[0]["now"]).astimezone(ZoneInfo(zone))
        if (now.hour, now.minute) >= (23, 55):
            self.move_clock(6 * 60)

    def sql(self, statement, **values):
        with self.ledger.engine.begin() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.mappings().all() if result.returns_rows else None

    @property
    def log(self):
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def _names(self, names):
        return list(dict.fromkeys(name if self.postgres else "web" for name in names or self.commands))

    def _is_ready(self, workers_ready):
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} exited:\n{self.log[-4000:]}"
        if self.log.count("worker started") < workers_ready:
            return False
        try:
            return "web" not in self.processes or self.http.get("/readyz").is_success
        except httpx2.TransportError:
            return False
