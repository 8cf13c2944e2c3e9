"""`sayso` on a real pseudo-terminal, typed at as a person would."""

import locale
import os
import pty
import re
import select
import termios
from contextlib import suppress

from tests.support.launching import start_sayso_on
from tests.support.waiting import eventually

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
COLUMNS = 80
_STYLE = re.compile(r"\x1b\[\d*m|\r")


class Terminal:
    def __init__(self, *arguments, env, cwd=None):
        self._keyboard, screen = pty.openpty()
        termios.tcsetwinsize(screen, (24, COLUMNS))
        env = env | {"TERM": "dumb", "COLUMNS": "", "INPUTRC": os.devnull}
        if locale.getencoding() != "UTF-8":  # only then, since another locale rules out a fork
            env["LC_ALL"] = "C.UTF-8"
        self._process = start_sayso_on(screen, *arguments, env=env, cwd=cwd)
        os.close(screen)
        self._received = b""
        self._read_up_to = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._keyboard)

    @property
    def screen(self):
        """All that has been shown so far."""
        with suppress(OSError):  # the program has gone
            while select.select([self._keyboard], [], [], 0)[0] and (more := os.read(self._keyboard, 65536)):
                self._received += more
        return _STYLE.sub("", self._received.decode(errors="replace"))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def type_unseen(self, keys):
        """Wait until the echo is off. That comes after the prompt, and discards what was typed before."""
        eventually(lambda: not termios.tcgetattr(self._keyboard)[3] & termios.ECHO, "the echo to be off")
        self.type(keys)

    def until(self, text):
        """What is shown from the last wait up to this text, with its lines joined."""
        start = self._read_up_to
        try:
            eventually(lambda: text in self.screen[start:], repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.screen}") from None
        self._read_up_to = self.screen.index(text, start) + len(text)
        return " ".join(self.screen[start : self._read_up_to].split())

    def exit_status(self):
        eventually(lambda: self.screen is not None and self._process.poll() is not None, "it to exit")
        assert "Traceback" not in self.screen
        return self._process.returncode
