"""Hides what looks like a credential in text that leaves the machine or shows on a locked screen.

Mask a text before it is shortened or wrapped. The daemon's previews are short already, so a key that is cut off by the
end of the text counts too.
"""

import re
from itertools import pairwise
from typing import TypeVar

from google.protobuf.message import Message

MASK = "[masked]"

_M = TypeVar("_M", bound=Message)
_PREFIXES = (
    r"sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[a-z]-|xapp-|AIza|ya29\.|GOCSPX-|"
    r"npm_(?=[a-zA-Z\d]{12})|pypi-Ag|hf_(?=[a-zA-Z\d]{12})|gsk_|xai-|pplx-|r8_|do[por]_v1_|shp(?:at|ss)_|SG\.|"
    r"lin_api_|ntn_|sbp_|dckr_pat_|hvs\.|tskey-|AGE-SECRET-KEY-"
)
_KEYS = r"(?:api|access|secret|private|account|master|signing|encryption)[_-]?key"
_NAME = rf"(?i:(?:{_KEYS}|token|secret|passw(?:or)?d|passphrase|credentials?)(?:[_-](?:base|value|prod|\d+))?)"
_VALUE = r"""(?:\\?"([^"\\\n]+)|'([^'\n]+)|([^\s"'\\&;,|)`]+))"""
_HAS_DIGIT = r"(?=[\w+/=.~-]{0,200}\d)"

# In each, the group that matches is the credential. These are known by their own look, or by where they stand.
_CERTAIN = re.compile(
    "|".join(
        (
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----\s*((?s:.+?))(?=\s*-----END|\Z)",
            rf"(?:(?<![A-Za-z0-9])|(?<=\\n))((?:{_PREFIXES})(?=[\w.-]{{0,200}}[A-Z\d]|[a-z]{{20}})"
            r"(?:[\w-]{16,}(?:\.[\w-]{16,})*|[\w-]{6,}(?=…?\Z)))",
            r"\b((?:AKIA|ASIA)(?:[A-Z0-9]{16}\b|[A-Z0-9]{6,}(?=…?\Z)))",
            r"(?<![\w-])(eyJ[\w-]{10,}(?:\.[\w-]+){1,2}|eyJ[\w-]{10,}(?=…?\Z))",
            r"hooks\.slack\.com/services/([\w/]+)",
            r"discord(?:app)?\.com/api/webhooks/([\w/-]+)",
            r"://[^\s/:@]{0,100}:([^\s/$][^\s/]{0,200})@",
            r"://[^\s/:@]{1,100}:([^\s/$@\d][^\s/@]{3,200})\Z",
            r"(?i:\bauthorization\\?[\"']?\s?[:=]\s?\\?[\"']?(?:bearer|basic|token) )([\w+/=.~-]{4,})",
            rf"\bBearer {_HAS_DIGIT}([\w+/=.~-]{{8,}})",
            r"\bcurl\b[^\n|;]{0,300}? (?:-u|--user)[ =][\"']?[^\s:]{0,100}:([^\s\"'$][^\s\"']*)",
            r"\b(?:mysql|mysqldump|mariadb|sshpass)\b[^\n|;]{0,200}?(?:(?<=sshpass) -p | -p)[\"']?([^\s\"'$]+)",
        )
    )
)
# These are known by the name that they are given: variables, options and queries, then settings and headers.
_ASSIGNED = re.compile(
    rf"(?:{_NAME}=|(?<=[A-Z]_)(?:KEY|PASS|PAT|PWD|AUTH)=|[?&](?:key|sig|signature)=|--[\w-]{{0,30}}{_NAME} ){_VALUE}"
)
_SET = re.compile(rf"{_NAME}\\?[\"']?(?::[ \t]*|[ \t]+:?=[ \t]*){_VALUE}")
_STANDS_IN = re.compile(
    r"[$<{\[(*%=/~-]|\./|\d{1,5}$|[A-Z]+_[A-Z_]+$|(?i:true|false|none|null|undefined)$|.*[(\[]|\w+\.[a-z_]+\b"
)


class Masker:
    """Masks any number of texts, and counts the different credentials that they held."""

    def __init__(self) -> None:
        self._found: set[str] = set()

    @property
    def count(self) -> int:
        """One that was also seen cut short counts once."""
        return sum(not longer.startswith(found) for found, longer in pairwise([*sorted(self._found), ""]))

    def text(self, text: str) -> str:
        for pattern in (_CERTAIN, _ASSIGNED, _SET):
            text = pattern.sub(self._replace, text)
        return text

    def message(self, message: _M) -> _M:
        """Masks every string in it, in place."""
        for field, value in message.ListFields():
            if field.type == field.TYPE_MESSAGE:
                for inner in value if field.is_repeated else [value]:
                    self.message(inner)
            elif field.type == field.TYPE_STRING and field.is_repeated:
                value[:] = map(self.text, list(value))
            elif field.type == field.TYPE_STRING:
                setattr(message, field.name, self.text(value))
        return message

    def _replace(self, match: re.Match[str]) -> str:
        group = match.lastindex or 0
        found = match[group]
        if found == MASK or (match.re is not _CERTAIN and not _is_literal(found, match)):
            return match[0]
        self._found.add(found.removesuffix("…"))
        return match.string[match.start() : match.start(group)] + MASK + match.string[match.end(group) : match.end()]


def mask(text: str) -> str:
    return Masker().text(text)


def _is_literal(value: str, match: re.Match[str]) -> bool:
    """Code and prose also put things after such a name: variables, calls, types and words."""
    if len(value) < 4 or _STANDS_IN.match(value):
        return False
    is_quoted = match.lastindex != 3
    is_word = not any(map(str.isdigit, value))
    if is_quoted or not is_word:
        return True
    is_variable = value.islower() and ("_" in value or value in match[0][: -len(value)].lower())
    return not is_variable and (len(value) >= 24 or (match.re is _ASSIGNED and "=" in match[0]))
