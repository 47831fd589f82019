"""Looks for a run's session id, answer and command in the output of a call."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from agentbar.daemon.derive.links.rules.facts import EXIT_TIME, SLACK, Child, Echo, Sighting, Trace
from agentbar.daemon.derive.links.rules.wording import Wording, compare
from agentbar.daemon.model import WILDCARD, Launch, Mode
from agentbar.daemon.shell_hints import announced_sessions

PHRASE_BYTES = 12  # A shorter answer, such as "Done.", could be anybody's.
LONG_BYTES = 30  # A longer one identifies its run wherever it stands.
FRAME_BYTES = 200  # What a tool adds around a command's output.
ID_LENGTH = 6  # Some agents let the caller choose an id, and a shorter one could stand anywhere.
ECHO_LENGTH = 20_000  # Of an output, in which echoed commands are sought.
LINE_PART = 120  # A long line is sought in parts, since it may be cut anywhere.

_ANNOUNCED = re.compile(r"(?:(?:session|thread|conversation|chat|ready|resume|id)\W{1,6}|^\s*\"?)\Z", re.I)
_TOOL_TALK = re.compile(
    r"^[!-~]+$|\b(?:ok|done|pass(?:ed)?|fail(?:ed)?|succe\w+|completed?|finished|found|errors?|warnings?|nothing"
    r"|changed|clean|up.to.date)\b",
    re.I,
)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ECHOES = {Echo.FAINT: "agrees with its answer", Echo.PART: "holds part of its answer", Echo.WHOLE: "holds its answer"}
_TRACES = {Trace.AGENT: "a command that starts this agent", Trace.PROMPT: "the command with its prompt"}
_ECHO_MARK = re.compile(r"^\s*(?:[>$+]+ )?")


class Printed:
    """One output, in which runs are sought. `launches_in` gives the launches of a line of shell."""

    def __init__(
        self, text: str, written_at: int, launches_in: Callable[[str], Sequence[Launch]] | None = None
    ) -> None:
        self.text = _COLOUR.sub("", text)
        self._written_at = written_at
        self._launches_in = launches_in

    def sight(self, child: Child) -> Sighting:
        ids = [child.session_id, child.parent_session] if child.stands_in else [child.session_id]
        named = any(_announces(self.text, id_) for id_ in ids)
        age = self._written_at - child.ended_at
        echo = max(_echo(answer, self.text, age) for answer in _renderings(child.answer))
        others = 0 if named else len(self._sessions)
        return Sighting(named, echo, others, self._trace(child))

    @cached_property
    def _sessions(self) -> set[str]:
        return announced_sessions(self.text)

    @cached_property
    def _echoed(self) -> list[Launch]:
        if self._launches_in is None:
            return []
        lines = self.text[:ECHO_LENGTH].splitlines()
        return [launch for line in lines for launch in self._launches_in(_ECHO_MARK.sub("", line))]

    def _trace(self, child: Child) -> Trace:
        """Prose that opens with an agent's name is valid shell too, so only a headless launch counts."""
        fits = [
            compare(launch.prompts, child.prompt)
            for launch in self._echoed
            if launch.target == child.provider and launch.mode is Mode.HEADLESS and not launch.traceless
        ]
        best = max(fits, default=Wording.DIFFERENT)
        return Trace.PROMPT if best >= Wording.WITHIN else Trace.NONE if best is Wording.DIFFERENT else Trace.AGENT


def describe(sighting: Sighting) -> list[str]:
    source = "the call's output, read later from a file," if sighting.later else "the call's output"
    facts = ["gives its session id"] * sighting.named + [_ECHOES.get(sighting.echo, "")]
    facts.append(f"echoes {_TRACES[sighting.trace]}" if sighting.trace else "")
    return [f"{source} {' and '.join(filter(None, facts))}"] if any(facts) else []


def distinctive(text: str) -> bool:
    """No tool would print it by chance: it is long, or a phrase that is no tool's verdict."""
    size = _size(text)
    return size >= LONG_BYTES or (size >= PHRASE_BYTES and not _TOOL_TALK.search(text))


def _announces(output: str, session_id: str) -> bool:
    """The id follows a label or stands alone, as agents print it; in a path or a table it is merely listed."""
    if len(session_id) < ID_LENGTH or session_id not in output:
        return False
    for found in re.finditer(re.escape(session_id) + r"(?![\w/-]|\.\w)", output):
        before = output[max(found.start() - 40, 0) : found.start()].rpartition("\n")[2]
        if _ANNOUNCED.search(before) and not before.endswith(("/", "-")):
            return True
    return False


def _echo(answer: str, output: str, age: int) -> Echo:
    """`age` is the time from the run's end to the output."""
    parts = _parts(answer)
    if not parts or not (_shows(output, parts[0]) or _shows(output, parts[-1])):
        return Echo.NONE
    shown = [part for part in parts if _shows(output, part)]
    text, whole = "".join(shown), len(shown) == len(parts)
    size = _size(text)
    fills_output = _size(output) <= 2 * size + FRAME_BYTES
    returned_on_it = fills_output and age <= (EXIT_TIME if size >= PHRASE_BYTES else SLACK)
    if age >= -SLACK and whole and (distinctive(text) or returned_on_it):
        return Echo.WHOLE
    # Many answers open with the same short line, so a short part counts only as the end, which `tail` leaves.
    closing = size >= PHRASE_BYTES and shown[-1] == parts[-1]
    if age >= -SLACK and fills_output and (size >= LONG_BYTES or (closing and returned_on_it)):
        return Echo.PART
    return Echo.FAINT if whole or closing else Echo.NONE


@lru_cache(maxsize=1024)
def _renderings(answer: str) -> list[str]:
    """A structured answer, such as a review's, is printed as the prose that it holds."""
    if not answer.startswith("{"):
        return [answer]
    prose = []
    for quoted in _JSON_STRING.findall(answer):
        with suppress(ValueError):
            prose.append(json.loads(quoted))
    return [answer, "\n".join(text for text in prose if _size(text) >= LONG_BYTES and " " in text)]


@lru_cache(maxsize=1024)  # A run is sought in every call that was open when it started.
def _parts(answer: str) -> list[str]:
    parts = []
    for line in map(str.strip, answer.replace(WILDCARD, "\n").splitlines()):
        parts += (
            [line] if len(line) < 2 * LINE_PART else [line[:LINE_PART], line[LINE_PART:-LINE_PART], line[-LINE_PART:]]
        )
    return list(filter(None, parts))


@lru_cache(maxsize=2048)
def _forms(text: str) -> set[str]:
    """As it is, and inside a JSON string."""
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}


def _shows(output: str, text: str) -> bool:
    """A short text must end its line, and not be the end of a word."""
    return any(form in output and (_size(text) >= LONG_BYTES or _ends_a_line(form, output)) for form in _forms(text))


def _ends_a_line(text: str, output: str) -> bool:
    start = output.find(text)
    while start >= 0:
        before, after = output[max(start - 2, 0) : start], output[start + len(text) : start + len(text) + 8].lstrip(" ")
        if (before == "\\n" or not before[-1:].isalnum()) and after[:1] in '\r\n"\\':
            return True
        start = output.find(text, start + 1)
    return False


def _size(text: str) -> int:
    """In bytes, so that a script with fewer characters per word is not taken for terse."""
    return len(text.encode(errors="replace"))
