"""Text as the search index sees it, what a person types as phrases, and the snippet that shows a match."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from msgspec import Struct

SHORTEST_BEGINNING = 4
SNIPPET_LENGTH = 200
_LEAD = 40
_MOST_MATCHES_WEIGHED = 200

# Scripts with no spaces between words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its particles.
# Each character is a token, and a word is then a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_EMOJI = "\U0001f000-\U0001faff"  # SQLite takes the newer ones for letters.
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}{_EMOJI}]+")
_ASCII = bytes(range(128))
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+|[^\W_]")
# A capital that begins a word or an acronym within an identifier.
_HUMP = re.compile(r"[A-Z](?:(?<=[A-Za-z0-9].)(?=[a-z])|(?<=[a-z].)(?=[A-Z]{2}))(?=([A-Za-z]{2,31}))")
_TERM = re.compile(r'["“”「]([^"“”」]*)["“”」]|([^\s"“”]+)')


class Phrase(Struct, frozen=True):
    """Tokens that must follow one another."""

    tokens: tuple[str, ...]
    open_ended: bool = False  # The last may be the beginning of a longer one.

    @property
    def match(self) -> str:
        """In FTS5's syntax. A token is only letters and digits, so nothing in it can be an operator."""
        return f'"{" ".join(self.tokens)}"' + "*" * self.open_ended


class Snippet(Struct):
    text: str
    highlights: list[tuple[int, int]]
    weight: int = 0  # How many of the phrases it shows.


def searchable(text: str) -> str:
    """`getUserName` also gives `UserName` and `Name`."""
    text = unicodedata.normalize("NFKC", text)
    # Dropping the ASCII first makes the search ten times quicker.
    if not text.isascii() and _UNSPACED_RUN.search(text.encode().translate(None, _ASCII).decode()):
        text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)
    return " ".join((text, *(hump[0] + hump[1] for hump in _HUMP.finditer(text))))


def phrases(query: str) -> list[Phrase]:
    found = []
    for quoted, bare in _TERM.findall(unicodedata.normalize("NFKC", query)):
        if tokens := tuple(_TOKEN.findall(quoted or bare)):
            found.append(Phrase(tokens, not quoted and len(tokens[-1]) >= SHORTEST_BEGINNING))
    return list(dict.fromkeys(found))


def in_a_row(parts: Sequence[Phrase]) -> Phrase:
    return Phrase(tuple(token for part in parts for token in part.tokens))


class Highlighter:
    """A contentless index cannot say where it matched, so this finds the phrases again."""

    def __init__(self, wanted: Sequence[Phrase]) -> None:
        longest_first = sorted(wanted, key=lambda phrase: -len("".join(phrase.tokens)))
        self.full_weight = len(wanted)
        self._first_tokens = [_folded(phrase.tokens[0]).lower() for phrase in wanted]
        self._pattern = re.compile("|".join(f"({_pattern(phrase)})" for phrase in longest_first), re.IGNORECASE)

    def snippet(self, text: str) -> Snippet | None:
        """The stretch that shows the most phrases."""
        text = unicodedata.normalize("NFKC", text)
        lowered = _folded(text).lower()
        if not any(token in lowered for token in self._first_tokens):
            return None
        text = " ".join(text.split())
        folded, matches = _folded(text), []
        for match in self._pattern.finditer(folded):
            matches.append(match)
            if len(matches) == _MOST_MATCHES_WEIGHED:
                break
        if not matches:
            return None
        windows = (
            [match for match in matches[place : place + 20] if match.start() - first.start() < SNIPPET_LENGTH - _LEAD]
            for place, first in enumerate(matches)
        )
        best = max(windows, key=_weight)
        start = max(best[0].start() - _LEAD, 0)
        if start:
            start = text.find(" ", start, best[0].start()) + 1 or start
        end, lead = start + SNIPPET_LENGTH, "…" * (start > 0)
        shift = len(lead) - start
        spans = [(m.start() + shift, min(m.end(), end) + shift) for m in matches if start <= m.start() < end]
        return Snippet(lead + text[start:end] + "…" * (end < len(text)), spans, _weight(best))


def _weight(matches: Sequence[re.Match[str]]) -> int:
    return len({match.lastindex for match in matches})


def _pattern(phrase: Phrase) -> str:
    tokens = [_folded(token) for token in phrase.tokens]
    before = "" if _UNSPACED_RUN.match(tokens[0]) else "(?-i:(?<![A-Za-z0-9])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"
    after = "" if phrase.open_ended or _UNSPACED_RUN.match(tokens[-1]) else "(?![a-z0-9])"
    return before + r"[\W_]*".join(tokens) + after


def _folded(text: str) -> str:
    """Without the accents that the index drops, and of the same length."""
    return text if text.isascii() else _ACCENTED.sub(lambda letter: _unaccented(letter[0]), text)


@cache
def _unaccented(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]
