"""Reads the shell commands out of a script that calls an agent's tools. Nothing is ever run.

One pass follows strings through constants, arrays, objects and loops. Whatever else it meets is unknown.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

from msgspec import Struct

from agentbar.daemon.model import WILDCARD

MAX_SOURCE_LENGTH = 1 << 20
MAX_BUILT_LENGTH = 4 << 20  # Of all strings together, since `a = a + a` doubles one in a few characters.
MAX_ALTERNATIVES = 64


class ScriptCommand(Struct, frozen=True, gc=False):
    text: str
    directory: str = ""
    guessed: bool = False  # It has unknown parts, or is one of several that the call may be given.
    alone: bool = False  # The script does nothing but run it and print its result.


def shell_commands(source: str, tools: Collection[str]) -> list[ScriptCommand]:
    """What the script passes to these members of `tools`: a string, or an object with `cmd` or `command`."""
    if call := _ONE_CALL.fullmatch(source):
        tool, text, directory = call.groups("")
        return [ScriptCommand(_unescape(text), _unescape(directory), alone=True)] if tool in tools else []
    if not any(tool in source for tool in tools):
        return []
    reader = _Reader(source[:MAX_SOURCE_LENGTH], tools)
    with suppress(RecursionError):
        reader.sequence(_END)
    return reader.commands


_COMMAND_KEYS = ("cmd", "command")
_DIRECTORY_KEYS = ("workdir", "directory")
_QUOTED = r'[^"\\\n]*(?:\\.[^"\\\n]*)*'
_ONE_CALL = re.compile(
    rf"""(?:text\(|const\ \w+\ =\ )await\ tools\.(\w+)\(\{{\s*"?(?:cmd|command)"?:\s*"({_QUOTED})"
    (?:,\s*"?(?:workdir|directory)"?:\s*"({_QUOTED})")?
    (?:,\s*"?(?!cmd|command|workdir|directory)\w+"?:\s*(?:\w+|"{_QUOTED}"))*
    ,?\s*\}}\)[\s);]*(?:text\([\w.()]*[\s;]*)?""",
    re.VERBOSE,
)

# Every closing delimiter is optional, so that no text is scanned twice.
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|//[^\n]*|/\*.*?(?:\*/|\Z))
    |"(?P<double>{_QUOTED})"?|'(?P<single>[^'\\\n]*(?:\\.[^'\\\n]*)*)'?
    |[\w$]+|\.\.\.|\?[.?]|=>|[=!<>]=+|\+[+=]|&&|\|\||.""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"((?:[^`\\$]+|\\.?|\$(?!\{))*)(\$\{|`?)", re.DOTALL)
_REGEX_LITERAL = re.compile(r"(?:[^/\\\[\n]+|\\.|\[(?:[^\]\\\n]+|\\.)*\]?)*/?")
_ESCAPE = re.compile(r"\\(?:u\{(10[\da-f]{4}|[\da-f]{1,5})\}|u([\da-f]{4})|x([\da-f]{2})|(\r\n|.))", re.I | re.S | re.A)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}

_END = ""
_STRING = '"'  # A string's token is this, then its value.
_CLOSERS = frozenset((")", "]", "}", _END))
_OPERATORS = frozenset(("-", "*", "/", "%", "<", ">", "<=", ">=", "==", "===", "!=", "!==", "&&", "||", "??", "="))
_BEFORE_REGEX = _OPERATORS | {"(", "[", "{", ",", ";", ":", "?", "!", "+", "=>", "return"}


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    # An emoji may be escaped as two halves.
    return _ESCAPE.sub(_escaped, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])


def _tokenize(source: str) -> list[str]:
    """A template comes out as the concatenation that it stands for."""
    tokens = [";"]
    braces: list[bool | None] = []  # For each open brace: None, or whether the template that it interrupts is raw.
    position = 0
    while match := _TOKEN.match(source, position):
        token, position = match[0], match.end()
        if match.lastgroup == "blank":
            continue
        if match.lastgroup:
            tokens.append(_STRING + _unescape(match[match.lastgroup]))
            continue
        if token == "{":
            braces.append(None)
        raw = tokens[-1] == "raw" if token == "`" else braces.pop() if token == "}" and braces else None
        if raw is not None and (part := _TEMPLATE_TEXT.match(source, position)):
            position = part.end()
            tokens += ["("] if token == "`" else [")", "+"]
            tokens.append(_STRING + (part[1] if raw else _unescape(part[1])))
            tokens += ["+", "("] if part[2] == "${" else [")"]
            braces += [raw] if part[2] == "${" else []
        elif token == "/" and tokens[-1] in _BEFORE_REGEX and (regex := _REGEX_LITERAL.match(source, position)):
            position = regex.end()
            tokens.append("RegExp")
        else:
            tokens.append(token)
    return tokens


class _OneOf(Struct):
    options: "list[_Value]"


class _Tool(Struct):
    """The `tools` object, or the member of it that has this name."""

    name: str = ""


_Value: TypeAlias = "str | list[_Value] | dict[str, _Value] | _OneOf | _Tool"


def _options(value: _Value) -> list[_Value]:
    return value.options if isinstance(value, _OneOf) else [value]


def _one_of(values: Iterable[_Value]) -> _OneOf:
    return _OneOf([option for value in values for option in _options(value)][:MAX_ALTERNATIVES])


def _element(value: _Value) -> _Value:
    return _one_of(value[:MAX_ALTERNATIVES]) if isinstance(value, list) else WILDCARD


def _member(value: _Value, key: str) -> _Value:
    match value:
        case dict():
            return value.get(key, WILDCARD)
        case list() if len(key) < 9 and key.isdecimal():
            return value[int(key)] if int(key) < len(value) else WILDCARD
        case list() if key == WILDCARD:
            return _element(value)
        case _OneOf():
            return _one_of(_member(option, key) for option in value.options)
        case _Tool(""):
            return _Tool(key)
    return WILDCARD


def _text(value: _Value) -> str:
    return value if isinstance(value, str) else WILDCARD


def _commands(argument: _Value) -> Iterator[ScriptCommand]:
    for option in _options(argument):
        fields = option if isinstance(option, dict) else {"cmd": option}
        command = next((fields[key] for key in _COMMAND_KEYS if key in fields), WILDCARD)
        directory = _text(next((fields[key] for key in _DIRECTORY_KEYS if key in fields), ""))
        placed = WILDCARD not in directory
        certain = placed and option is argument and not isinstance(command, _OneOf)
        for text in map(_text, _options(command)):
            yield ScriptCommand(text, directory if placed else "", not certain or WILDCARD in text)


class _Reader:
    """Takes each token once. Statements are read as expressions, and all names share one scope."""

    def __init__(self, source: str, tools: Collection[str]) -> None:
        self.commands: list[ScriptCommand] = []
        self._tools = tools
        self._ahead = [_END, _END, *reversed(_tokenize(source))]
        self._names: dict[str, _Value] = {"tools": _Tool()}
        self._budget = MAX_BUILT_LENGTH

    def sequence(self, closer: str) -> list[_Value]:
        values = []
        while self._ahead[-1] not in (closer, _END):
            if not self._accept(",", ";", *_CLOSERS):
                values.append(self._expression())
        self._next()
        return values

    def _next(self) -> str:
        return self._ahead.pop() if self._ahead[-1] != _END else _END

    def _accept(self, *tokens: str) -> str:
        return self._next() if self._ahead[-1] in tokens else ""

    def _expression(self) -> _Value:
        value = self._sum()
        while self._ahead[-1] in _OPERATORS:
            self._next()
            self._sum()
            value = WILDCARD
        if self._accept("?"):
            return _one_of((self._expression(), self._expression() if self._accept(":") else WILDCARD))
        return self._expression() if self._accept("=>") else value

    def _sum(self) -> _Value:
        terms = [self._operand()]
        while self._accept("+"):
            terms.append(self._operand())
        return terms[0] if len(terms) == 1 else self._join(terms)

    def _join(self, values: list[_Value], separator: str = "") -> str:
        if self._budget < 0:
            return WILDCARD
        self._budget -= sum(len(_text(value)) + len(separator) + 1 for value in values)
        return separator.join(map(_text, values)) if self._budget >= 0 else WILDCARD

    def _operand(self) -> _Value:
        value = self._primary()
        while token := self._accept(".", "?.", "[", "("):
            if token == "(":
                value = self._call(value, "")
                continue
            key = self._subscript() if token == "[" else self._next()
            value = self._call(value, key) if self._accept("(") else _member(value, key)
        return value

    def _subscript(self) -> str:
        """A number counts only here: one held in a name is likely to be a counter."""
        number = self._ahead[-1] if self._ahead[-1].isdecimal() and self._ahead[-2] == "]" else ""
        key = _text(self._last("]"))
        return number or key

    def _last(self, closer: str) -> _Value:
        return (self.sequence(closer) or [WILDCARD])[-1]

    def _primary(self) -> _Value:
        token = _END if self._ahead[-1] in _CLOSERS else self._next()
        match token:
            case "(":
                return self._last(")")
            case "[":
                return self.sequence("]")
            case "{":
                return self._braces()
            case "await":
                return self._operand()
            case "...":
                return _element(self._operand())
            case "const" | "let" | "var":
                return self._declare()
        if token.startswith(_STRING):
            return token[1:]
        known = self._names.get(token, WILDCARD)
        if operator := self._accept("=", "+="):  # It may be conditional, so the old value stays possible.
            assigned = self._expression()
            self._names[token] = _one_of((known, assigned)) if operator == "=" else self._join([known, WILDCARD])
        return known

    def _braces(self) -> _Value:
        """An object, or a block."""
        fields: dict[str, _Value] = {}
        while (token := self._ahead[-1]) not in ("}", _END):
            if self._accept(",", ";", ")", "]"):
                continue
            if self._accept("..."):
                spread = self._operand()
                if isinstance(spread, dict):
                    fields |= {key: spread[key] for key in (*_COMMAND_KEYS, *_DIRECTORY_KEYS) if key in spread}
            elif self._ahead[-2] == ":":
                del self._ahead[-2:]
                fields[token.removeprefix(_STRING)] = self._expression()
            else:
                fields[token] = self._expression()
        self._next()
        return fields

    def _declare(self) -> _Value:
        names = self._pattern()
        if operator := self._accept("=", "of"):
            value = self._expression()
            self._bind(names, _element(value) if operator == "of" else value)
        else:
            self._bind(names, WILDCARD)
        return WILDCARD

    def _pattern(self) -> dict[str, str]:
        """The names that a declaration binds, each with the member that it takes, if it destructures."""
        opener = self._accept("[", "{")
        if not opener:
            return {self._next(): ""} if self._ahead[-1].isidentifier() else {}
        names, index = {}, 0
        while (token := self._next()) not in _CLOSERS:
            if token == ",":
                index += 1
            else:
                names[self._next() if self._accept(":") else token] = token if opener == "{" else str(index)
        return names

    def _bind(self, names: dict[str, str], value: _Value) -> None:
        self._names |= {name: _member(value, key) if key else value for name, key in names.items()}

    def _call(self, target: _Value, method: str) -> _Value:
        if method in ("map", "flatMap", "forEach"):
            return self._iterate(target)
        first = (self.sequence(")") or [WILDCARD])[0]
        callee = _member(target, method) if method else target
        if isinstance(callee, _Tool) and callee.name in self._tools:
            self._record(first)
        elif method == "push" and isinstance(target, list):
            target.append(first)
        elif method == "join" and isinstance(target, list):
            return self._join(target, _text(first))
        elif method == "stringify":
            return json.dumps(self._join([first]), ensure_ascii=False)
        elif method == "trim":
            return self._join([target]).strip()
        return first if method == "raw" else WILDCARD

    def _iterate(self, items: _Value) -> _Value:
        """Read a callback with its first parameter standing for any of the items."""
        self._accept("async")
        self._accept("function")
        parenthesized = self._accept("(")
        self._bind(self._pattern() if parenthesized or self._ahead[-2] == "=>" else {}, _element(items))
        if parenthesized:
            self.sequence(")")
        self._accept("=>")
        return [self._last(")")]

    def _record(self, argument: _Value) -> None:
        for command in _commands(argument) if self._budget >= 0 else ():
            self._budget -= len(command.text) + len(command.directory) + MAX_ALTERNATIVES
            if self._budget < 0:
                return
            self.commands.append(command)
