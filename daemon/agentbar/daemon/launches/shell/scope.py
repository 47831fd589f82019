"""What a shell knows at one point of a command."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import Self

from agentbar.daemon.launches.syntax import Node
from agentbar.daemon.model import WILDCARD

ARGUMENTS = "@"


def resolve(directory: str, path: str) -> str:
    """An absolute path, or "" if it cannot be known."""
    joined = posixpath.join(directory, path)
    known = joined.startswith("/") and WILDCARD not in joined and not path.startswith("~")
    return posixpath.normpath(joined) if known else ""


class Unknown(str):
    """A word that is not known until the command runs, but whose source names an agent's program."""

    __slots__ = ("program",)
    program: str


@dataclass
class Scope:
    directory: str
    earlier_directories: tuple[str, ...] = ()  # The stack of pushd.
    variables: dict[str, list[str]] = field(default_factory=dict)  # Each is an array; a missing one is unknown.
    functions: dict[str, Node] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # What the command itself wrote. Subshells share it.
    programs: dict[str, str] = field(default_factory=dict)  # The agent's program that a variable's assignment named.

    def subshell(self) -> Self:
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def values(self, name: str) -> list[str]:
        if name == "PWD":
            return [self.directory or WILDCARD]
        if name.isascii() and name.isdigit() and len(name) < 4 and int(name) and ARGUMENTS in self.variables:
            return self.variables[ARGUMENTS][int(name) - 1 : int(name)]
        return self.variables.get(name, [WILDCARD])

    def move(self, path: str) -> None:
        self.variables["OLDPWD"] = self.values("PWD")
        self.directory = resolve(self.directory, path)

    def read(self, path: str) -> str:
        return self.files.get(self._file(path), WILDCARD)

    def write(self, path: str, text: str, append: bool = False) -> None:
        if path != WILDCARD and not path.startswith("/dev/"):
            self.files[self._file(path)] = self.read(path) + text if append else text

    def forget(self, path: str) -> None:
        self.files.pop(self._file(path), None)

    def blur(self, before: Self) -> None:
        """Keep only what holds whether or not the commands since `before` ran."""
        if self.directory != before.directory:
            self.directory = ""
        for name, values in self.variables.items():
            if values != (earlier := before.values(name)):
                self.variables[name] = _common(values, earlier)
        for path, text in self.files.items():
            if text != (previous := before.files.get(path, "")):
                self.files[path] = text[: _shared(text, previous)] + WILDCARD

    def _file(self, path: str) -> str:
        return resolve(self.directory, path) or posixpath.normpath(path)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of the start that both have."""
    return sum(takewhile(bool, map(eq, one, other)))


def _common(one: list[str], other: list[str]) -> list[str]:
    if len(one) == len(other) == 1:
        length = _shared(one[0] + " ", other[0] + " ")  # The space keeps a last word whole: `C="$C --json"`.
        return [(one[0] + " ")[:length] + WILDCARD]
    return [*one[: _shared(one, other)], WILDCARD]
