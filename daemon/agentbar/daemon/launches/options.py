"""Splits a program's arguments into options and operands, knowing only which options take values.

argparse and getopt refuse an option that they do not know, and these programs gain new ones every week.
"""

import re
from collections import deque
from collections.abc import Iterable

Options = dict[str, str]

_OPTION = re.compile(r"--\w[\w.-]*(?:=|\Z)|-\w")


class Grammar:
    def __init__(self, valued: str = "", optional: str = "", variadic: str = "") -> None:
        """Each lists options, split by spaces: with one value, with one or none, and with all up to the next option."""
        self._valued = frozenset(valued.split())
        self._optional = frozenset(optional.split())
        self._variadic = frozenset(variadic.split())

    def leading(self, arguments: Iterable[str]) -> tuple[Options, list[str]]:
        """The options before the first operand, and all that follows them."""
        options: Options = {}
        rest = deque(arguments)
        while rest and _OPTION.match(rest[0]):
            self._take(rest, options)
        if rest and rest[0] == "--":
            rest.popleft()
        return options, list(rest)

    def anywhere(self, arguments: Iterable[str]) -> tuple[Options, list[str]]:
        """The options and the operands, in whatever order they stand."""
        options: Options = {}
        operands, rest = [], deque(arguments)
        while rest and rest[0] != "--":
            if _OPTION.match(rest[0]):
                self._take(rest, options)
            else:
                operands.append(rest.popleft())
        return options, operands + list(rest)[1:]

    def _take(self, rest: deque[str], options: Options) -> None:
        word = rest.popleft()
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = value if equals else self._value(name, rest)
            return
        for end, letter in enumerate(word[1:], 2):
            name = "-" + letter
            if name in self._valued or name in self._optional or name in self._variadic:
                options[name] = word[end:].removeprefix("=") or self._value(name, rest)
                return
            options[name] = ""

    def _value(self, name: str, rest: deque[str]) -> str:
        if rest and (name in self._valued or (name in self._optional and not rest[0].startswith("-"))):
            return rest.popleft()
        while name in self._variadic and rest and not (rest[0].startswith("-") and rest[0] != "-"):
            rest.popleft()
        return ""


def given(options: Options, names: str) -> str:
    """The first of some options, split by spaces, that is present; or ""."""
    return next((name for name in names.split() if name in options), "")
