"""The edits that a run's log shows to have succeeded."""

import re
from collections.abc import Iterable, Iterator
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
    found = [applied for applied in _of_calls(events) if applied.edit.path in changed]
    shown = {path for applied in found for path in (applied.edit.path, applied.edit.moved_to)}
    unshown = (path for path in run.changed_files if path not in shown)
    return found + [Applied(Edit(path), run.tail.last_at) for path in unshown]


def _of_calls(events: Iterable[Event]) -> Iterator[Applied]:
    calls: dict[str, Event] = {}
    applied: dict[int, list[Applied]] = {}
    for event in events:
        if event.kind is EventKind.TOOL_CALL:
            calls[event.call_id] = event
        elif event.kind is EventKind.TOOL_RESULT:
            call = calls.get(event.call_id, event)
            if not event.failed and (event.edits or (call.edits and call.index not in applied)):
                edits = event.edits or call.edits
                applied.setdefault(call.index, []).extend(
                    Applied(_narrowed(edit), event.at, call.index) for edit in edits
                )
    return (one for of_call in applied.values() for one in of_call)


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
