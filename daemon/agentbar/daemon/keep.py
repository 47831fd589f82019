"""How much of the logs' text the index keeps."""

from enum import StrEnum

from msgspec.structs import replace

from agentbar.daemon.model import PREVIEW_LENGTH, Event, EventKind

LONGEST_TEXT = 1_000_000
_CONVERSATION = (EventKind.PROMPT, EventKind.MESSAGE, EventKind.TOOL_CALL, EventKind.APPROVAL_WAIT, EventKind.ENDING)


class Keep(StrEnum):
    PREVIEWS = "previews"
    CONVERSATION = "conversation"
    EVERYTHING = "everything"


Lengths = dict[EventKind, int]
"""The characters kept of each kind of event. An edit goes by its call."""

LENGTHS: dict[Keep, Lengths] = {
    Keep.PREVIEWS: dict.fromkeys(EventKind, PREVIEW_LENGTH),
    Keep.CONVERSATION: {kind: LONGEST_TEXT if kind in _CONVERSATION else PREVIEW_LENGTH for kind in EventKind},
    Keep.EVERYTHING: dict.fromkeys(EventKind, LONGEST_TEXT),
}
UNCUT: Lengths = dict.fromkeys(EventKind, 1 << 40)


def cut(event: Event, lengths: Lengths) -> Event:
    """Hunks go whole or not at all, since part of one would be a wrong diff."""
    room = lengths[EventKind.TOOL_CALL]
    edits = tuple(
        edit if room > PREVIEW_LENGTH and len(edit.hunks) <= room else replace(edit, hunks="") for edit in event.edits
    )
    return replace(event, text=event.text[: lengths[event.kind]], edits=edits)
