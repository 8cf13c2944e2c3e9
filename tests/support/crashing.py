"""Hooks that make the step worker kill itself at the commit that starts a linked run."""

import os
import signal
import threading

from sayso.db import Ledger, run_store


def before_the_commit(_context):
    _arm(after=False)


def after_the_commit(_context):
    _arm(after=True)


def _arm(after):
    insert, write, starting = run_store.insert, Ledger.write, threading.local()

    def note_and_insert(tx, state):
        starting.a_run = True
        insert(tx, state)

    def die(moment):
        if hasattr(starting, "a_run") and moment == ("after" if after else "before"):
            os.kill(os.getpid(), signal.SIGKILL)

    def write_with_hook(ledger, *arguments, **options):
        ledger.commit_hook = die
        return write(ledger, *arguments, **options)

    run_store.insert, Ledger.write = note_and_insert, write_with_hook
