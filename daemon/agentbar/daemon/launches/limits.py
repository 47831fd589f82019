"""Bounds the work that one command may cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time

MAX_LENGTH = 256_000
MAX_LOOKUP_LENGTH = 400  # Of shell text that is taken to look up a program.
MAX_DEPTH = 120
MAX_STEPS = 100_000
MAX_LAUNCHES = 200
MAX_ROUNDS = 32  # Of nested loops, followed value by value.
MAX_EXPANSIONS = 200  # In one heredoc.
# An error after a long ambiguous stretch, such as `a|a|a|`, costs the parser quadratic memory in one operation.
MAX_PARSER_OPERATIONS = 30_000
MAX_CPU_SECONDS = 2.0  # The last guard, since it alone depends on the machine.
CHARACTERS_PER_STEP = 128


class LimitError(Exception):
    """The command is past a limit."""


class Budget:
    def __init__(self) -> None:
        self._steps = MAX_STEPS
        self._depth = 0
        self._deadline = thread_time() + MAX_CPU_SECONDS

    def allows(self, steps: int) -> bool:
        self._steps -= steps
        return self._steps >= 0

    def overdue(self) -> bool:
        return thread_time() > self._deadline

    def spend(self, steps: int = 1) -> None:
        if not self.allows(steps):
            raise LimitError

    def charge(self, text: str) -> str:
        """Pay for a text that was built, since `a=$a$a` doubles one in a step."""
        self.spend(len(text) // CHARACTERS_PER_STEP)
        return text

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise LimitError
        self.spend()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
