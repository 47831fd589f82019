"""The commands whose effect on the shell, or whose output, can be told without running them."""

import re
from collections.abc import Callable

from agentbar.daemon.launches.limits import MAX_LENGTH
from agentbar.daemon.launches.options import Grammar
from agentbar.daemon.launches.shell.scope import ARGUMENTS, Scope
from agentbar.daemon.launches.shell.words import unescape
from agentbar.daemon.model import WILDCARD

_PLAIN = Grammar()
_READ = Grammar(valued="-d -n -N -p -t -u")
_CONVERSION = re.compile(r"(%[-+ #0-9.]*[a-zA-Z%])")


def _cd(scope: Scope, arguments: list[str], _stdin: str) -> str:
    path = next(iter(_PLAIN.leading(arguments)[1]), WILDCARD)
    scope.move("".join(scope.values("OLDPWD")) if path == "-" else path)
    return ""


def _pushd(scope: Scope, arguments: list[str], stdin: str) -> str:
    scope.earlier_directories += (scope.directory,)
    return _cd(scope, arguments, stdin)


def _popd(scope: Scope, _arguments: list[str], _stdin: str) -> str:
    stack = scope.earlier_directories
    scope.move(stack[-1] if stack and stack[-1] else WILDCARD)
    scope.earlier_directories = stack[:-1]
    return ""


def _shift(scope: Scope, arguments: list[str], _stdin: str) -> str:
    count = "".join(arguments) or "1"
    values = scope.variables.pop(ARGUMENTS, None)
    if values is not None and re.fullmatch("[0-9]", count):
        scope.variables[ARGUMENTS] = values[int(count) :]
    return ""


def _unset(scope: Scope, arguments: list[str], _stdin: str) -> str:
    for name in arguments:
        scope.variables.pop(name, None)
    return ""


def _read(scope: Scope, arguments: list[str], stdin: str) -> str:
    options, names = _READ.leading(arguments)
    _unset(scope, names, stdin)
    if options.get("-d") == "" and len(names) == 1 and stdin:
        scope.variables[names[0]] = [stdin.strip()]
    return ""


def _echo(_scope: Scope, arguments: list[str], _stdin: str) -> str:
    flags = arguments[0] if arguments and re.fullmatch("-[neE]+", arguments[0]) else ""
    text = " ".join(arguments[bool(flags) :])
    # Without -e, zsh and dash decode escapes and bash does not.
    text = unescape(text) if "e" in flags else re.sub(r"\\.", WILDCARD, text)
    return text if "n" in flags else text + "\n"


def _printf(scope: Scope, arguments: list[str], _stdin: str) -> str:
    if arguments[:1] == ["-v"] and len(arguments) > 2:
        scope.variables[arguments[1]] = [_format(arguments[2:])]
        return ""
    return _format(arguments[arguments[:1] == ["--"] :] or [""])


def _format(arguments: list[str]) -> str:
    template, *values = arguments
    if len(template) * len(values) > MAX_LENGTH:
        return WILDCARD
    pieces, output, used = _CONVERSION.split(unescape(template)), [], 0
    while True:
        for index, piece in enumerate(pieces):
            if index % 2 == 0 or piece == "%%":
                output.append(piece[index % 2 :])
            else:
                output.append("".join(values[used : used + 1]) if piece in ("%s", "%d") else WILDCARD)
                used += 1
        if not 0 < used < len(values):
            return "".join(output)


def _cat(scope: Scope, arguments: list[str], stdin: str) -> str:
    options, paths = _PLAIN.anywhere(arguments)
    texts = [stdin if path == "-" else scope.read(path) for path in paths or ["-"]]
    return WILDCARD if options or sum(map(len, texts)) > MAX_LENGTH else "".join(texts)


def _tee(scope: Scope, arguments: list[str], stdin: str) -> str:
    options, paths = _PLAIN.anywhere(arguments)
    for path in paths[:1]:
        scope.write(path, stdin, append="-a" in options)
    return stdin


def _mktemp(scope: Scope, _arguments: list[str], _stdin: str) -> str:
    # The name is unknown, yet differs from every other file's by its length.
    path = WILDCARD * (len(scope.files) + 2)
    scope.write(path, "")
    return path


BUILTINS: dict[str, Callable[[Scope, list[str], str], str]] = {
    "cat": _cat,
    "cd": _cd,
    "chmod": lambda *_: "",
    "echo": _echo,
    "mapfile": _unset,
    "mktemp": _mktemp,
    "popd": _popd,
    "printf": _printf,
    "pushd": _pushd,
    "pwd": lambda scope, *_: scope.values("PWD")[0] + "\n",
    "read": _read,
    "shift": _shift,
    "tee": _tee,
}
"""Each takes the scope, its arguments and its input, and gives its output."""
