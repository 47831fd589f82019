"""Rewrites the valid shell that tree-sitter-bash misreads into equivalent shell that it reads well.

Its heredocs fail before `&`, `;` or a second redirection, and take quadratic time. So a heredoc or
here-string becomes an ordinary redirection from a quoted word that starts with INLINE.
"""

import re

from agentbar.daemon.launches.limits import MAX_EXPANSIONS
from agentbar.daemon.model import WILDCARD

INLINE = "\ue000"

_IN_CODE = re.compile(
    r"""(?P<dropped> \\\n | \\(?=[A-Za-z]) | (?<![^\s;&|(])(?: \#[^\n]* | time[ ]+(?=[{(]|for[ ]|while[ ]) ) )
      | (?P<space> \\[ ] ) | \\. | \(\([^()]*\)\)
      | (?: \$'(?:\\.|[^'\\])*+ | '[^']*+ ) (?: ' | (?P<unclosed>) )
      | (?P<string> <<<[ \t]* )
      | <<(?P<indented>-?)[ \t]* (?P<delimiter> (?!\d) (?: '[^'\n]*' | "[^"\n]*" | [^\s;&|()<>'"] )++ )
      | ["()\n]""",
    re.VERBOSE | re.DOTALL,
)
_IN_QUOTES = re.compile(r'(?P<dropped>\\\n)|\\.|\$\(|"', re.DOTALL)
_LINE = re.compile(r".*\n?")
_QUOTING = re.compile(r"""['"\\]""")
_SPECIAL_IN_BODY = re.compile(r'(\\[^"]|\$\([^()]*\)|`[^`]*`)|[\\"`]')
_EXPANSION = re.compile(r"(\\.)|\$\([^()]*\)|`[^`]*`|\$\{[^{}]*\}|\$\w+", re.DOTALL)
_CLOSERS = {'"': '"', "(": ")", "$(": ")"}


def tidy(text: str) -> tuple[str, bool]:
    """The rewritten text, and whether it was whole. What it leaves open is closed, so that a quote stays text."""
    pieces: list[str] = []
    closers: list[str] = []
    heredocs: list[tuple[int, re.Match[str]]] = []
    position = 0
    while token := (_IN_QUOTES if closers[-1:] == ['"'] else _IN_CODE).search(text, position):
        pieces += text[position : token.start()], token[0]
        position = token.end()
        if token.lastgroup == "dropped":
            pieces.pop()
        elif token.lastgroup == "space":  # After a quote, the grammar would end the word here.
            pieces[-1] = "' '"
        elif token.lastgroup == "string":
            pieces[-1] = "<" + INLINE
        elif token.lastgroup == "delimiter":
            pieces[-1] = "<" + INLINE
            heredocs.append((len(pieces) - 1, token))
        elif token.lastgroup == "unclosed":
            closers.append("'")
        elif token[0] == "\n":
            for index, opening in heredocs:
                body, position = _body(text, position, opening, nested=bool(closers))
                pieces[index] += body
            heredocs.clear()
        elif closers[-1:] == [token[0]]:
            closers.pop()
        elif token[0] in _CLOSERS:
            closers.append(_CLOSERS[token[0]])
    return "".join((*pieces, text[position:], *reversed(closers), "\n")), not closers


def _body(text: str, start: int, opening: re.Match[str], nested: bool) -> tuple[str, int]:
    """A heredoc's body as a quoted word, and where the text goes on after it."""
    delimiter = _QUOTING.sub("", opening["delimiter"])
    lines, end = [], len(text)
    for match in _LINE.finditer(text, start):
        line = match[0].lstrip("\t") if opening["indented"] else match[0]
        if line.rstrip("\n") == delimiter or (nested and line.startswith(delimiter + ")")):
            end = match.end() - len(line) + len(delimiter)
            break
        lines.append(line)
    body = "".join(lines)
    if text.startswith("\n", end):
        end += 1
    if delimiter != opening["delimiter"]:
        return "$'" + body.replace("\\", "\\\\").replace("'", "\\'") + "'", end
    if body.count("$") + body.count("`") > MAX_EXPANSIONS:
        body = _EXPANSION.sub(lambda match: match[1] or WILDCARD, body)
    return '"' + _SPECIAL_IN_BODY.sub(_escaped, body) + '"', end


def _escaped(match: re.Match[str]) -> str:
    return "" if match[0] in ("\\\n", "``") else match[1] or "\\" + match[0]
