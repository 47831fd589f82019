"""The edits that a run's log shows to have succeeded."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

from agentbar.daemon.model import Edit, Event, EventKind, Run

MOST_LINES_COMPARED = 1_000

_REPLACEMENT = re.compile(r"^@@\n((?:-.*\n)+)((?:\+.*\n)+)(?=@@|\Z)", re.MULTILINE)


class Applied(Struct, frozen=True):
    edit: Edit
    at: int
    event_index: int | None = None  # Of the call.

    @property
    def line_counts(self) -> tuple[int, int] | None:
        """Added and removed."""
        hunks = self.edit.hunks
        return (hunks.count("\n+"), hunks.count("\n-")) if hunks else None


def applied_edits(run: Run, events: Iterable[Event]) -> list[Applied]:
    """In the log's order. A changed file with no edit on record is listed too, with no hunks."""
    changed = set(run.changed_files)
    answered, unanswered = _of_calls(events)
    found = [applied for applied in answered if applied.edit.path in changed]
    changed -= _paths(found)
    found += (applied for applied in unanswered if applied.edit.path in changed)  # Some logs hold no results.
    changed -= _paths(found)
    return found + [Applied(Edit(path), run.tail.last_at) for path in run.changed_files if path in changed]


def _of_calls(events: Iterable[Event]) -> tuple[list[Applied], list[Applied]]:
    """Of those that succeeded, and of those with no result."""
    calls: dict[str, Event] = {}
    unanswered: dict[int, Event] = {}
    applied: list[Applied] = []
    for event in events:
        if event.kind is EventKind.TOOL_CALL:
            calls[event.call_id] = unanswered[event.index] = event
        elif event.kind is EventKind.TOOL_RESULT:
            call = calls.get(event.call_id, event)
            asked_for = call.edits if unanswered.pop(call.index, None) else ()
            if not event.failed:
                applied += (Applied(_narrowed(edit), event.at, call.index) for edit in event.edits or asked_for)
    return applied, [
        Applied(_narrowed(edit), call.at, call.index) for call in unanswered.values() for edit in call.edits
    ]


def _paths(edits: Iterable[Applied]) -> set[str]:
    return {path for applied in edits for path in (applied.edit.path, applied.edit.moved_to)}


def _narrowed(edit: Edit) -> Edit:
    """A replacement quotes lines that it leaves alone, to find its place. They are context, and no change."""
    return replace(edit, hunks=_REPLACEMENT.sub(_compared, edit.hunks))


def _compared(replacement: re.Match[str]) -> str:
    old, new = ([line[1:] for line in side.split("\n")[:-1]] for side in replacement.groups())
    if len(old) + len(new) > MOST_LINES_COMPARED:
        return replacement[0]
    lines = ["@@"]
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lines += ((" " if verb == "equal" else "-") + line for line in old[old_start:old_end])
        lines += ("+" + line for line in new[new_start:new_end] if verb != "equal")
    return "\n".join(lines) + "\n"
