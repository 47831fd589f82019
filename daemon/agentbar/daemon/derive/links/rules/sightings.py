"""Looks for a run's session id and answer in the output of a call."""

import json
import re
from functools import lru_cache

from agentbar.daemon.derive.links.rules.facts import EXIT_TIME, SLACK, Child, Echo, Sighting
from agentbar.daemon.model import WILDCARD

PHRASE_BYTES = 12  # A shorter answer, such as "Done.", could be anybody's.
LONG_BYTES = 30  # A longer one identifies its run wherever it stands.
FRAME_BYTES = 200  # What a tool adds around a command's output.
LINE_PART = 120  # A long line is sought in parts, since it may be cut anywhere.

_ANNOUNCED = re.compile(r"(?:(?:session|thread|conversation|chat|ready|resume|id)\W{1,6}|^\s*\"?)\Z", re.I)
_TOOL_TALK = re.compile(
    r"^[!-~]+$|\b(?:ok|done|pass(?:ed)?|fail(?:ed)?|succe\w+|completed?|finished|found|errors?|warnings?|nothing"
    r"|changed|clean|up.to.date)\b",
    re.I,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LOG_FOLDER = re.compile(r"\.(?:claude|codex|gemini|qwen|cursor)/(?:projects|\w*sessions|tmp|chats|history)|rollout-")
_LOG_RECORD = re.compile(r'"(?:parentUuid|projectHash|session_meta|response_item|event_msg)\\?"')
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"|\d?>&\d")
_PROGRAM = re.compile(r"(?:^|[;|&(`\n])\s*(?:(?:do|then|else|if|while|until|sudo|xargs|timeout \S+)\s+)*([^\s;|&()`]+)")
_SCRIPT = re.compile(
    r"(?:^|[;|&(\n])[ \t]*(?:(?:ba|z)?sh |python3? |node )?(?:\./[\w.-]+|[\w./~-]+\.(?:sh|py|js|ts)|make|just|npm run)"
    r"(?![^\s;|&)])"
)
_ONLOOKERS = re.compile(
    r"\[+|agentbarctl|awk|cat|cd|cut|date|done|du|echo|fd|fi|find|for|[ez]?grep|head|jq|less|ls|lsof|pgrep|printf|ps"
    r"|pwd|rg|sed|sleep|sort|sqlite3|stat|tail|test|tmux|tr|tree|true|uniq|wait|watch|wc"
)


def plain(output: str) -> str:
    return _COLOUR.sub("", output)


def sight(child: Child, output: str, written_at: int) -> Sighting:
    return Sighting(_announces(output, child.session_id), _echo(child.answer, output, written_at - child.ended_at))


def distinctive(text: str) -> bool:
    """No tool would print it by chance: it is long, or a phrase that is no tool's verdict."""
    size = _size(text)
    return size >= LONG_BYTES or (size >= PHRASE_BYTES and not _TOOL_TALK.search(text))


def may_hide_launch(command: str, output: str) -> bool:
    """False for a command that only looks at files or processes, and so shows runs that others started."""
    if _LOG_FOLDER.search(command) or _LOG_RECORD.search(output):
        return False
    programs = _PROGRAM.findall(_QUOTED.sub("''", command))
    return not all(_ONLOOKERS.fullmatch(program.rpartition("/")[2]) for program in programs)


def runs_script(command: str) -> bool:
    """Beside a launch that is in sight, only a script or a task runner is taken to hide another."""
    return bool(_SCRIPT.search(_QUOTED.sub("''", command)))


def _announces(output: str, session_id: str) -> bool:
    """The id follows a label or stands alone, as agents print it; in a path or a table it is merely listed."""
    if not session_id or session_id not in output:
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
