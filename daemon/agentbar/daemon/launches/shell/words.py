"""Expands shell words: quotes, escapes, variables and substitutions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from agentbar.daemon.launches.limits import Budget
from agentbar.daemon.launches.shell.scope import Scope, Unknown
from agentbar.daemon.launches.syntax import Node
from agentbar.daemon.model import WILDCARD

_BREAK = "\0"  # Between the words that one word expands to. No parsed text holds it.
_BLANKS = re.compile(r"[ \t\n]+")
_SPECIAL_UNQUOTED = re.compile(r"\\(.)|^~[^/]*|[*?]", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,4}|.)")
_C_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_LONE_EXPANSION = re.compile(r'\s*"?(?:\$\{?(\w++)(?:[^\s}]*+\})?|\$\(.*\))"?')
_PARAMETER = re.compile(
    r"\$\{?(?P<name>\w+|[@*])(?:\[(?P<all>[@*])\]|:(?P<start>[1-9])|:?(?:-|(?P<assigns>=))(?P<default>[^{}]*)|:?\?[^{}]*)?\}?"
)


def unescape(text: str) -> str:
    """Decode backslash escapes as `$'...'` and printf do, leaving the rare ones unknown."""
    return _C_ESCAPE.sub(lambda match: _C_CHARACTERS.get(match[1], WILDCARD), text)


@dataclass
class Expander:
    scope: Scope
    budget: Budget
    substitute: Callable[[Node], str]  # Follows the commands in a node, and gives their output.
    is_agent: Callable[[str], bool]
    suggested_by: Callable[[str], str]

    def words(self, nodes: Iterable[Node]) -> list[str]:
        words: list[str] = []
        for node in nodes:
            text = self._expand(node, quoted=False)
            if _BREAK in text:
                self.budget.spend(text.count(_BREAK))
                words += filter(None, text.split(_BREAK))
            elif text or node.type in ("string", "raw_string"):
                words.append(self._annotated(text, node.text) if WILDCARD in text else text)
        return words

    def _annotated(self, text: str, source: str) -> str:
        lone = _LONE_EXPANSION.fullmatch(source)
        program = lone and not self.is_agent(text) and (self.scope.programs.get(lone[1]) or self.suggested_by(source))
        if not program:
            return text
        word = Unknown(text)
        word.program = program
        return word

    def text(self, node: Node) -> str:
        """The value where words are not split, as in an assignment."""
        return self._expand(node, quoted=True).replace(_BREAK, " ")

    def _expand(self, node: Node, quoted: bool) -> str:
        with self.budget.deeper():
            return self.budget.charge(self._value(node, quoted))

    def _value(self, node: Node, quoted: bool) -> str:
        match node.type:
            case "raw_string":
                return node.text[1:-1]
            case "ansi_c_string":
                return unescape(node.text[2:-1])
            case "string":
                return "".join([self._quoted(piece) for piece in node.quoted()])
            case "concatenation" | "command_name" | "translated_string":
                return "".join([self._expand(child, quoted) for child in node.children])
            case "simple_expansion" | "expansion":
                text = self._parameter(node)
            case "command_substitution":
                text = self.substitute(node).rstrip("\n")
            case _ if node.branches:
                self.substitute(node)
                return WILDCARD
            case _:
                return _SPECIAL_UNQUOTED.sub(lambda match: match[1] or WILDCARD, node.text)
        return text if quoted else _BLANKS.sub(_BREAK, text)

    def _quoted(self, piece: str | Node) -> str:
        return _ESCAPE_IN_QUOTES.sub(r"\1", piece) if isinstance(piece, str) else self._expand(piece, quoted=True)

    def _parameter(self, node: Node) -> str:
        if "$(" in node.text:
            self.substitute(node)
        match = _PARAMETER.fullmatch(node.text.lstrip())
        if match is None or (match["start"] and match["name"] != "@"):
            return WILDCARD
        name, default = match["name"].replace("*", "@"), match["default"]
        values = self.scope.values(name)
        if spread := match["all"] or (name == "@" and match["name"]):
            values = values[int(match["start"] or 1) - 1 :]
            return " ".join(values) if spread == "*" else _BREAK.join(values) or _BREAK
        value = values[0] if values else ""
        # In `${CODEX_BIN:-codex}` the variable, if set, names the same agent.
        if default and (not value or (value == WILDCARD and self.is_agent(default))):
            value = WILDCARD if re.search(r"""[$`'"\\~]""", default) else default
            if match["assigns"]:
                self.scope.variables[name] = [value]
        return value
