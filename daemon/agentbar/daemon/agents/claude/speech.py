"""Tells who wrote a `user` line: most were not typed by a person."""

import re
from enum import Enum, auto

from agentbar.daemon.agents.background import NOTIFICATION
from agentbar.daemon.agents.claude.records import Content, Record, text_in
from agentbar.daemon.agents.strings import tagged


class Speech(Enum):
    PROMPT = auto()
    COMMAND = auto()  # A slash command, which may or may not go to the model.
    CAVEAT = auto()  # Says that the command after it does not.
    SHELL = auto()  # The person's own `!command`.
    INTERRUPT = auto()
    NOTIFICATION = auto()  # Background work reports back.
    MACHINE = auto()  # A hook, a schedule or another agent wakes the model.
    CONTEXT = auto()


_LOCAL = re.compile(
    r"(?P<COMMAND><command-(?:name|message)>)"
    r"|(?P<CAVEAT><local-command-caveat>|Caveat: The messages below)"
    r"|(?P<SHELL><bash-input>)"
    r"|(?P<INTERRUPT>\[Request interrupted by user)"
    r"|(?P<CONTEXT><(?:local-command-std|bash-std|user-memory-input|user-prompt-submit-hook))"
)
_WRAPPERS = re.compile(r"(?:\s*<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>)*\s*", re.DOTALL)


def spoken(content: Content) -> str:
    """The text without the context that an editor or the program put before it."""
    texts = [text_in([block]) for block in content] if isinstance(content, list) else [content or ""]
    return "\n".join(filter(None, (_WRAPPERS.sub("", text, count=1) for text in texts)))


def classify(record: Record, text: str) -> Speech:
    if record.is_compact_summary:
        return Speech.CONTEXT
    if (local := _LOCAL.match(text)) and local.lastgroup:
        speech = Speech[local.lastgroup]
        return Speech.CONTEXT if record.is_meta and speech is Speech.COMMAND else speech
    origin = record.origin.kind if record.origin else ""
    if origin == "human" or record.prompt_source == "typed":
        return Speech.PROMPT if text and not record.is_meta else Speech.CONTEXT
    if origin == "task-notification" or text.startswith(NOTIFICATION):
        return Speech.NOTIFICATION
    if origin or record.prompt_source == "system" or text.startswith("Stop hook feedback:"):
        return Speech.MACHINE
    return Speech.PROMPT if text and not record.is_meta else Speech.CONTEXT


def command_line(text: str) -> str:
    """A slash command as it was typed."""
    name = tagged(text, "command-name") or tagged(text, "command-message")
    return f"/{name.removeprefix('/')} {tagged(text, 'command-args')}".rstrip()
