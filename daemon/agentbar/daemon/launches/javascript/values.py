"""What can be known of a script's values without running it. All else is WILDCARD."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from msgspec import Struct

from agentbar.daemon.launches.syntax import Node
from agentbar.daemon.model import WILDCARD

MAX_BUILT_LENGTH = 4 << 20  # Of all strings together, since `a = a + a` doubles one in a few characters.
MAX_ALTERNATIVES = 64

_ESCAPE = re.compile(r"\\(?:u\{(10[\da-f]{4}|[\da-f]{1,5})\}|u([\da-f]{4})|x([\da-f]{2})|(\r\n|.))", re.I | re.S | re.A)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


class ScriptCommand(Struct, frozen=True, gc=False):
    text: str
    directory: str = ""
    guessed: bool = False  # It has unknown parts, or is one of several that the call may be given.
    alone: bool = False  # The script does nothing but run it and print its result.
    tool: str = ""
    permissions: str = ""  # What it asks of the sandbox; WILDCARD if that is unknown.
    patience: int = 0  # How many milliseconds the script waits for it before going on, if it says.
    stage: int = 0  # Commands of one stage run together, after those of earlier stages.


class OneOf(Struct):
    options: "list[Value]"


class Tools(Struct):
    """The `tools` object, or the member of it that has this name."""

    name: str = ""


Value: TypeAlias = "str | int | list[Value] | dict[str, Value] | OneOf | Tools | Node"
"""A node is a function."""


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    # An emoji may be escaped as two halves.
    return _ESCAPE.sub(_escaped, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])


def options_of(value: Value) -> list[Value]:
    return value.options if isinstance(value, OneOf) else [value]


def one_of(values: Iterable[Value]) -> OneOf:
    return OneOf([option for value in values for option in options_of(value)][:MAX_ALTERNATIVES])


def element(value: Value) -> Value:
    return one_of(value[:MAX_ALTERNATIVES]) if isinstance(value, list) else WILDCARD


def member(value: Value, key: str) -> Value:
    match value:
        case dict():
            return value.get(key, WILDCARD)
        case list() if len(key) < 9 and key.isdecimal():
            return value[int(key)] if int(key) < len(value) else WILDCARD
        case list() if key == WILDCARD:
            return element(value)
        case OneOf():
            return one_of(member(option, key) for option in value.options)
        case Tools(""):
            return Tools(key)
    return WILDCARD


def as_text(value: Value) -> str:
    """A number is not text here: one held in a name is likely to be a counter."""
    return value if isinstance(value, str) else WILDCARD


def commands_in(tool: str, argument: Value) -> Iterator[ScriptCommand]:
    for option in options_of(argument):
        fields = option if isinstance(option, dict) else {"cmd": option}
        command = fields.get("cmd", fields.get("command", WILDCARD))
        directory = as_text(fields.get("workdir", fields.get("directory", "")))
        permissions = as_text(fields.get("sandbox_permissions", WILDCARD if option == WILDCARD else ""))
        patience = fields.get("yield_time_ms")
        placed = WILDCARD not in directory
        certain = placed and option is argument and not isinstance(command, OneOf)
        for text in map(as_text, options_of(command)):
            yield ScriptCommand(
                text,
                directory if placed else "",
                guessed=not certain or WILDCARD in text,
                tool=tool,
                permissions=permissions,
                patience=patience if isinstance(patience, int) else 0,
            )
