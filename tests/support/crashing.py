"""Hooks that make the step worker kill itself at the commit that starts a linked run."""

import os
import signal
import threading

import sqlalchemy as sa

_starting = threading.local()


def before_the_commit(_context):
    _arm(after=False)


def after_the_commit(_context):
    _arm(after=True)


def _arm(after):
    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def notice(connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO runs"):
            _starting.here = True
            commit = connection.dialect.do_commit

            def commit_and_die(raw):
                dying = getattr(_starting, "here", False)
                if after or not dying:
                    commit(raw)
                if dying:
                    os.kill(os.getpid(), signal.SIGKILL)

            connection.dialect.do_commit = commit_and_die
