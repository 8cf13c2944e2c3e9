"""Connections to SQLite and PostgreSQL, set up so that a commit is durable.

Nothing is left in a PostgreSQL session, since a pooler may give each transaction another.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from sayso.config.values import milliseconds
from sayso.db import storage
from sayso.errors import SetupError
from sayso.settings import Settings

T = TypeVar("T")

# No connection is held during a model or tool call, so a few serve hundreds of runs.
POOL_SIZE = 4

# The URL may change these. With the system's defaults, a host that is gone is awaited for 15 minutes.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "5",
    "tcp_user_timeout": "15000",
    # After a failover, the address may lead for a while to the old primary, which is a standby by now.
    "target_session_attrs": "primary",
}
# With either of these, a crash or a failover could forget that a write was sent.
COMMIT_DURABLY = (
    "CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') "
    "THEN set_config('synchronous_commit', 'on', true) END"
)
"""Every transaction that writes selects this."""
# A SQLite reader that turns into a writer fails at once if another wrote first, so writers say so up front.
_BEGIN_WRITING = "BEGIN IMMEDIATE"
_STORE_ATTEMPTS = 120

DatabaseUnavailable = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
DriverRows = Sequence[Sequence[Any]]
Execute = Callable[[str, tuple[Any, ...]], DriverRows]


def open_engine(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        return _sqlite(sa.URL.create("sqlite", database=str(settings.data_file("sayso.db"))))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError(
            "SAYSO_DATABASE_URL is not a URL. Write postgresql://user:password@host/name."
        ) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return _postgresql(url.set(drivername="postgresql+psycopg"), settings.lease)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(url)
    raise SetupError("SAYSO_DATABASE_URL must name a PostgreSQL database or a SQLite file.")


def cause(error: Exception) -> str:
    """The driver's own words on why the database is unavailable, without the statement."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]


def retry_in_outage(store: Callable[[], T]) -> T:
    """Keep trying while the database is away, to store an outcome that no other process can learn."""
    for _ in range(_STORE_ATTEMPTS - 1):
        with suppress(*DatabaseUnavailable):
            return store()
        time.sleep(0.5)
    return store()


def had_no_effect(error: Exception) -> bool:
    """Whether the database refused the statement: for its content or size, a deadlock or a lock."""
    code = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
    is_faulty = isinstance(error, sa.exc.IntegrityError | sa.exc.DataError | sa.exc.ProgrammingError)
    return is_faulty or code.startswith(("54", "40P01", "55P03"))


def run_on_driver(engine: sa.Engine, sql: str, parameters: tuple[Any, ...]) -> DriverRows:
    """Run one statement on a pooled connection, with no transaction around it.

    For the statements of every request and run, SQLAlchemy's `Connection` would cost more than the driver.
    """
    failure = engine.dialect.loaded_dbapi.Error
    try:
        with closing(engine.raw_connection()) as pooled:
            connection: Any = pooled.dbapi_connection
            if engine.dialect.name == "sqlite":
                return list(connection.execute(sql, parameters))
            try:
                return list(connection.execute(sql, parameters, prepare=True).fetchall())
            except failure as error:
                if not (connection.broken or _is_read_only(error)):
                    raise
                engine.pool._invalidate(pooled)  # as SQLAlchemy does: the others have gone too
                raise sa.exc.OperationalError(None, None, error, connection_invalidated=True) from error
    except failure as error:
        raise sa.exc.DBAPIError.instance(None, None, error, failure) from error


@contextmanager
def committing_on_driver(engine: sa.Engine) -> Iterator[Execute]:
    """Yield a function that runs statements on the driver, and commit them at the end of the block.

    On PostgreSQL each statement commits by itself, so the block may run only one.
    """
    if engine.dialect.name != "sqlite":
        yield partial(run_on_driver, engine)
        return
    try:
        with closing(engine.raw_connection()) as pooled:
            connection: Any = pooled.dbapi_connection
            with connection:  # it commits, or rolls back
                connection.execute(_BEGIN_WRITING)
                yield lambda sql, parameters: list(connection.execute(sql, parameters))
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, sqlite3.Error) from error


def run_in_transaction(connection: sa.Connection, sql: str, parameters: tuple[Any, ...] = ()) -> DriverRows:
    """Run one statement on a connection that has begun. On SQLite, where none is ever lost, on its driver."""
    if connection.dialect.name != "sqlite":
        result = connection.exec_driver_sql(sql, parameters)
        return result.all() if result.returns_rows else ()
    driver: Any = connection.connection.dbapi_connection
    try:
        return list(driver.execute(sql, parameters))
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, sqlite3.Error) from error


def _is_read_only(error: BaseException) -> bool:
    """Return True if the server refused a write because the session is read-only.

    It counts as a lost connection: a session can stay read-only after its database no longer is.
    """
    return getattr(error, "sqlstate", None) == "25006"


def send_begin(connection: sa.Connection, statement: str) -> None:
    """Begin a transaction block, and make its settings in the same round trip."""
    run_in_transaction(
        connection, statement + connection.get_execution_options().get("sayso_after_begin", "")
    )


def _pooled(url: sa.URL, begin: str, paramstyle: str, **connect_args: Any) -> sa.Engine:
    """Create an engine with Sayso's pool of connections.

    The driver never begins a transaction. A connection does with `begin`, or its option `sayso_begin`.
    """
    engine = sa.create_engine(
        url,
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_use_lifo=True,  # the connection that was used last still has its pages and plans in its caches
        hide_parameters=True,
        paramstyle=paramstyle,
        connect_args=connect_args,
    )

    @sa.event.listens_for(engine, "begin")
    def begin_transaction(connection: sa.Connection) -> None:
        if statement := connection.get_execution_options().get("sayso_begin", begin):
            send_begin(connection, statement)

    return engine


def _sqlite(url: sa.URL) -> sa.Engine:
    engine = _pooled(url, _BEGIN_WRITING, "qmark", timeout=30, isolation_level=None, check_same_thread=False)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _record: object) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.create_function("storage_name", 0, lambda: storage.of_file(Path(url.database or "")))

    return engine


def _postgresql(url: sa.URL, lease: timedelta) -> sa.Engine:
    import psycopg  # it takes 10 MB, which the embedded set-up is spared

    from sayso.db.watched_connection import Watcher

    # With PostgreSQL's own `$1` placeholders, psycopg does not parse a long statement again at every use.
    engine = _pooled(
        url.set(query={**_LIBPQ_DEFAULTS, **url.query}),
        "BEGIN",
        "numeric_dollar",
        cursor_factory=psycopg.RawCursor,
        autocommit=True,
        application_name="sayso",
        client_encoding="utf8",
    )
    # A process that freezes inside a transaction must not keep a run's lock for ever.
    patience = f"set_config('idle_in_transaction_session_timeout', '{max(milliseconds(lease), 5000)}', true)"
    engine.update_execution_options(sayso_after_begin=f"; SELECT {patience}, {COMMIT_DURABLY}")
    watcher = Watcher()

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, options: Any) -> Any:
        return watcher.connect(*args, **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _record: object) -> None:
        connection.server_cursor_factory = psycopg.RawServerCursor
        # The next transaction may reach a session that lacks a prepared statement, or has another
        # under the same name.
        if connection.is_pooled:
            connection.prepare_threshold = None

    @sa.event.listens_for(engine, "checkout")
    def replace_if_closed(connection: Any, _record: object, _proxy: object) -> None:
        # The pool's last connections are used only in a burst, so they outlast a proxy's idle time-out.
        if connection.was_closed_while_idle():
            raise sa.exc.DisconnectionError

    @sa.event.listens_for(engine, "handle_error")
    def name_a_lost_connection(context: sa.engine.ExceptionContext) -> Exception | None:
        context.is_disconnect |= _is_read_only(context.original_exception)
        # The driver files that, and the idle time-out, under internal errors, which nobody tries again.
        if context.is_disconnect and isinstance(context.sqlalchemy_exception, sa.exc.InternalError):
            return sa.exc.OperationalError(
                None, None, context.original_exception, connection_invalidated=True
            )
        return None

    return engine
