"""Codex's `.rules` files, which let commands run with no prompt. They are parsed, never run."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_SEPARATORS = frozenset(("&&", "||", ";", "|", "\n"))
_EXPANDS = re.compile(r"[<>$`*?(){}&]")
_QUOTED_OR_AND = re.compile(r"""'[^']*'|"[^"$`]*"|&&""")


class Rule(NamedTuple):
    pattern: list[object]  # Each is a word, or a list of words that may stand there.
    allows: bool

    def matches(self, words: Sequence[str]) -> bool:
        return 0 < len(self.pattern) <= len(words) and all(
            word in wanted if isinstance(wanted, list) else word == wanted
            for wanted, word in zip(self.pattern, words, strict=False)
        )


@lru_cache(maxsize=16)
def parse_rules(source: bytes) -> list[Rule]:
    """Starlark is close enough to Python for its parser."""
    rules = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "prefix_rule":
                with suppress(ValueError, TypeError, KeyError):
                    given = dict(zip(("pattern", "decision"), node.args, strict=False))
                    given |= {keyword.arg or "": keyword.value for keyword in node.keywords}
                    decision = ast.literal_eval(given["decision"]) if "decision" in given else "allow"
                    rules.append(Rule(list(ast.literal_eval(given["pattern"])), decision == "allow"))
    return rules


def allowed(command: str, rules: Sequence[Rule]) -> bool:
    """Each part of a plain command list needs a rule, and the strictest match wins. Any other script is one word."""
    if any(rule.allows and rule.pattern[1:] in (["-lc", command], ["-c", command]) for rule in rules):
        return True
    if _EXPANDS.search(_QUOTED_OR_AND.sub("", command)):
        return False
    verdicts = [{rule.allows for rule in rules if rule.matches(words)} for words in _parts(command) if words]
    return bool(verdicts) and all(verdict == {True} for verdict in verdicts)


def _parts(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars="&|;\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    words: list[str] = []
    with suppress(ValueError):  # A long command is cut short, perhaps within quotes.
        for word in lexer:
            if (word.strip("\n") or word[:1]) in _SEPARATORS:
                yield words
                words = []
            else:
                words.append(word)
    yield words
