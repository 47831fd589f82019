"""The keyboard of a full-screen command."""

import codecs
import os
import re
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|.", re.DOTALL)
_NAMES = {
    "\x1b": "escape",
    "\n": "enter",
    "\r": "enter",
    "\x7f": "backspace",
    "\b": "backspace",
    "\x15": "clear",
    "\x1b[5~": "page up",
    "\x1b[6~": "page down",
    "\x1b[1~": "home",
    "\x1b[4~": "end",
} | {
    f"\x1b{mode}{letter}": name
    for mode in "[O"
    for letter, name in zip("ABCDHF", ("up", "down", "right", "left", "home", "end"), strict=True)
}


class Keyboard:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("ignore")

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> list[str] | None:
        """Each key as its character or its name. None when the terminal has gone."""
        typed = os.read(self._descriptor, 1_024)
        return [_NAMES.get(key, key) for key in _KEY.findall(self._decoder.decode(typed))] if typed else None


@contextmanager
def keyboards() -> Iterator[list[Keyboard]]:
    """One that gives keys at once, unechoed, if standard input is a terminal."""
    if not sys.stdin.isatty():
        yield []
        return
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield [Keyboard(sys.stdin.fileno())]
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
