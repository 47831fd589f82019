"""The edits that a run's log shows to have succeeded."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from agentbar.daemon.model import Change, Edit, Event, EventKind, Run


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
    return found + [Applied(Edit(path, change=Change.EDIT), run.tail.last_at) for path in unshown]


def _of_calls(events: Iterable[Event]) -> Iterator[Applied]:
    calls: dict[str, Event] = {}
    applied: dict[int, list[Applied]] = {}
    for event in events:
        if event.kind is EventKind.TOOL_CALL:
            calls[event.call_id] = event
        elif event.kind is EventKind.TOOL_RESULT:
            call = calls.get(event.call_id, event)
            if event.failed:
                continue
            if event.edits or (call.edits and call.index not in applied):
                edits = event.edits or call.edits
                applied.setdefault(call.index, []).extend(Applied(edit, event.at, call.index) for edit in edits)
    return (one for of_call in applied.values() for one in of_call)
