"""Sends prepared statements to PostgreSQL several at a time, in libpq's pipeline mode.

A step is some fifteen small statements. Sent one by one through SQLAlchemy and a cursor, their way there
and back costs several times what the database spends on them. The server still runs them in order.
"""

import select
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import psycopg
import sqlalchemy as sa
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

from sayso.db.prepared import Compiled, Prepared, Rows

# A plan made while a table was small scans all of it, and PostgreSQL would keep that plan as the table grew.
_PLANS_LAST_SECONDS = 5


class _Waiting(NamedTuple):
    statement: Compiled
    values: Sequence[Any]
    rows: Rows


class Pipeline:
    """One transaction's statements that have yet to be sent."""

    def __init__(self, connection: sa.Connection, *, writing: bool) -> None:
        self._connection = connection
        self._writing = writing
        self._waiting: list[_Waiting] = []
        pooled = connection.connection
        if _Session not in pooled.info:
            pooled.info[_Session] = _Session(pooled.driver_connection)
        self._session: _Session = pooled.info[_Session]

    def add(self, statement: Prepared, values: Mapping[str, Any]) -> Rows:
        """A value that cannot be sent is refused here, so that it takes no other statement with it."""
        compiled, rows = statement.compiled_for(values), Rows(self.send)
        try:
            self._waiting.append(_Waiting(compiled, self._session.dump(compiled.parameters(values)), rows))
        except psycopg.Error as error:
            raise _as_sqlalchemy_would(error) from error
        return rows

    def send(self, *, commit: bool = False) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        session = self._session
        try:
            # A read needs no transaction: even inside one, each statement would see a moment of its own.
            session.exchange(waiting, begin=self._writing, commit=commit)
        except psycopg.Error as error:
            if session.libpq.status == ConnStatus.BAD:
                # Finding the connection dead by itself, SQLAlchemy renews the rest of the pool as well.
                with suppress(sa.exc.DBAPIError):
                    self._connection.exec_driver_sql("SELECT 1")
            raise _as_sqlalchemy_would(error) from error
        finally:
            # Interrupted halfway, it would hand its answers to the next transaction.
            if not self._connection.invalidated and session.libpq.pipeline_status:
                self._connection.invalidate()


class _Session:
    """One connection, and what has been prepared on it."""

    def __init__(self, driver: Any) -> None:
        self.libpq: PGconn = driver.pgconn
        self._adapter = Transformer(driver)
        self._prepared: set[bytes] = set()
        self._planned_at = time.monotonic()

    def dump(self, values: Sequence[Any]) -> Sequence[Any]:
        return self._adapter.dump_sequence(values, [PyFormat.TEXT] * len(values))

    def exchange(self, waiting: Sequence[_Waiting], *, begin: bool, commit: bool) -> None:
        libpq, adapter = self.libpq, self._adapter
        self._prepare([each.statement for each in waiting if each.statement.name not in self._prepared])
        opening = self._opening(begin)
        libpq.enter_pipeline_mode()
        for command in opening:
            libpq.send_query_params(command, None)
        for each in waiting:
            libpq.send_query_prepared(each.statement.name, each.values)
        if commit:
            libpq.send_query_params(b"COMMIT", None)
        for each, result in zip(waiting, self._results()[len(opening) :], strict=False):
            found = []
            if count := result.ntuples:
                adapter.set_pgresult(result)
                found = adapter.load_rows(0, count, each.statement.row)
            each.rows.fill(found, result.command_tuples or 0)

    def _prepare(self, statements: Sequence[Compiled]) -> None:
        for statement in dict.fromkeys(statements):
            self.libpq.enter_pipeline_mode()
            self.libpq.send_prepare(statement.name, statement.sql.encode())
            self._results()
            self._prepared.add(statement.name)

    def _opening(self, begin: bool) -> list[bytes]:
        commands = [b"BEGIN"] if begin and self.libpq.transaction_status == TransactionStatus.IDLE else []
        if time.monotonic() - self._planned_at > _PLANS_LAST_SECONDS:
            self._planned_at = time.monotonic()
            commands.append(b"DISCARD PLANS")
        return commands

    def _results(self) -> list[PGresult]:
        """End the pipeline, and return a result for each command. Raises the first error."""
        libpq, results = self.libpq, []
        libpq.pipeline_sync()
        while True:
            self._wait()
            if (result := libpq.get_result()) is None and libpq.status == ConnStatus.BAD:
                raise psycopg.OperationalError("the connection is lost")
            if result and result.status == ExecStatus.PIPELINE_SYNC:
                break
            if result:
                results.append(result)
        libpq.exit_pipeline_mode()
        if failed := next((each for each in results if each.status == ExecStatus.FATAL_ERROR), None):
            raise _error(failed)
        return results

    def _wait(self) -> None:
        # The server may stop reading until its answers have been read, so both ways are watched.
        while (unsent := self.libpq.flush()) or self.libpq.is_busy():
            socket = select.poll()
            socket.register(self.libpq.socket, select.POLLIN | select.POLLOUT if unsent else select.POLLIN)
            socket.poll()
            self.libpq.consume_input()


def _as_sqlalchemy_would(error: psycopg.Error) -> Exception:
    return sa.exc.DBAPIError.instance(None, None, error, psycopg.Error)


def _error(result: PGresult) -> psycopg.Error:
    state = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
    # The detail is left out, as it may quote a row.
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        return psycopg.errors.lookup(state)(message.decode(errors="replace"))
    except KeyError:
        return psycopg.OperationalError(message.decode(errors="replace"))
