"""Hooks that make the step worker kill itself at the commit that starts a linked run."""

import os
import signal

from sayso.db import runs
from sayso.db.scope import Transaction


def before_the_commit(_context):
    _arm(after=False)


def after_the_commit(_context):
    _arm(after=True)


def _arm(after):
    insert, commit = runs.insert, Transaction.commit

    def note_and_insert(tx, run):
        tx.starts_a_run = True
        insert(tx, run)

    def commit_and_die(tx):
        dying = hasattr(tx, "starts_a_run")
        if after or not dying:
            commit(tx)
        if dying:
            os.kill(os.getpid(), signal.SIGKILL)

    runs.insert, Transaction.commit = note_and_insert, commit_and_die
