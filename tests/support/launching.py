"""Starts `sayso`, as the installed script or as a fork of a server that has already imported it.

A fork is as separate as any process: it has its own id, session, environment, folder and streams.
It skips only the imports, which take most of a short command's time.
"""

import atexit
import fcntl
import io
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, suppress
from functools import cache
from multiprocessing import connection, forkserver, reduction
from operator import methodcaller
from pathlib import Path
from unittest.mock import patch

SAYSO = str(Path(sys.executable).with_name("sayso"))
may_fork = False
"""The suite turns this on. Benchmarks of time or memory leave it off, and so measure the real thing."""

_PATIENCE_SECONDS = 120
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_ENVIRONMENT_AT_START = dict(os.environ)
# Only a controlling terminal turns Ctrl-C into a signal, and only if the signal is not being ignored.
_LOG_IN = (
    "import os, signal, sys; os.login_tty(os.dup(0)); "
    "signal.signal(signal.SIGINT, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
)
# Starting one process reads the exit statuses of the others, and each can be read only once.
_lock = threading.Lock()


def clean_environment(**variables):
    """No setting or key of whoever runs the tests reaches the product."""
    return _cleaned(os.environ) | variables


def run_sayso(*arguments, env, cwd=None, stdin="", patience=_PATIENCE_SECONDS):
    command = [SAYSO, *arguments]
    if not _can_fork(env):
        return subprocess.run(
            command, env=env, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=patience
        )
    (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
    with ThreadPoolExecutor() as threads, ExitStack() as running:
        threads.submit(_write, our_in, stdin)
        outputs = [threads.submit(_read, pipe) for pipe in (our_out, our_err)]
        try:
            process = Fork(command, env, cwd, (their_in, their_out, their_err))
        finally:
            for pipe in (their_in, their_out, their_err):
                os.close(pipe)
        running.callback(process.kill)
        status = process.wait(patience)
    return subprocess.CompletedProcess(command, status, *(output.result() for output in outputs))


def start_sayso(*arguments, env, cwd, log, script=SAYSO):
    """In a session of its own, with no input, and with both outputs going to the open file `log`."""
    command = [script, *arguments]
    with Path(os.devnull).open("rb") as nothing:
        if _can_fork(env):
            return Fork(command, env, cwd, (nothing.fileno(), log.fileno(), log.fileno()))
        return subprocess.Popen(
            [sys.executable, *command],
            env=env,
            cwd=cwd,
            stdin=nothing,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def start_sayso_on(terminal, *arguments, env, cwd=None):
    """As if typed at this pseudo-terminal, which is a file descriptor."""
    command = [SAYSO, *arguments]
    if _can_fork(env):
        return Fork(command, env, cwd, (terminal,) * 3)
    return subprocess.Popen([sys.executable, "-c", _LOG_IN, *command], stdin=terminal, env=env, cwd=cwd)


class Fork:
    """It is waited for and signalled as a `subprocess.Popen` is."""

    def __init__(self, command, env, cwd, streams):
        self.args = [os.fspath(part) for part in command]
        place = Path(cwd or ".").absolute()
        self._process = multiprocessing.get_context("forkserver").Process(
            target=_become_sayso, args=(self.args, dict(env), place, [*map(_Passed, streams)]), daemon=True
        )
        with _lock:
            _start_server()
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _lock:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        if not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Passed:
    """A file descriptor that travels to the new process."""

    def __init__(self, descriptor):
        self._descriptor = descriptor

    def __reduce__(self):
        return methodcaller("detach"), (reduction.DupFd(self._descriptor),)


def _can_fork(env):
    """It is too late, in a fork, to change what the interpreter reads as it starts."""
    names = (name for name in {*env, *_ENVIRONMENT_AT_START} if name.startswith(_READ_AT_START))
    return may_fork and all(env.get(name) == _ENVIRONMENT_AT_START.get(name) for name in names)


@cache
def _start_server():
    forkserver.set_forkserver_preload([__name__, "tests.support.preloaded"])
    # Whichever test comes first may have changed both the folder and the environment.
    with (
        chdir(Path(__file__).parents[2]),
        patch.dict(os.environ, _cleaned(_ENVIRONMENT_AT_START), clear=True),
    ):
        forkserver.ensure_running()


def _become_sayso(command, env, cwd, streams):
    sys.stdin.close()
    if os.isatty(streams[0]):
        os.login_tty(os.dup(streams[0]))
        signal.signal(signal.SIGINT, signal.default_int_handler)
    else:
        os.setsid()
    _end_with_the_tests()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout, sys.stderr = (_reopened(stream) for stream in (sys.stdout, sys.stderr))
    sys.__stdout__, sys.__stderr__ = sys.stdout, sys.stderr
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = command
    try:
        runpy.run_path(command[0], run_name="__main__")
    finally:
        # The interpreter's own order. `multiprocessing` would leave without the second.
        threading._shutdown()
        atexit._run_exitfuncs()


def _end_with_the_tests():
    """A killed test process runs no clean-up, but this pipe closes, and on Linux SIGIO ends our group."""
    pipe = multiprocessing.parent_process().sentinel
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _reopened(stream):
    """The old object remembers what kind of file it was opened on."""
    buffer = open(stream.fileno(), "wb", buffering=0 if stream.write_through else -1, closefd=False)  # noqa: SIM115
    by_line = not stream.write_through and (stream is sys.stderr or buffer.isatty())
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, "\n", by_line, stream.write_through)


def _cleaned(environment):
    unwanted = ("SAYSO_", "OPENAI_", "ANTHROPIC_", "SLACK_", "CELERY_", "OTEL_")
    return {name: value for name, value in environment.items() if not name.startswith(unwanted)}


def _read(pipe):
    with os.fdopen(pipe) as stream:
        return stream.read()


def _write(pipe, text):
    with suppress(BrokenPipeError), os.fdopen(pipe, "w") as stream:
        stream.write(text)
