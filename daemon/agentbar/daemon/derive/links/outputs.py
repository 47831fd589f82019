"""Keeps `sightings`: reads the output of calls back from the logs, and records which runs it shows."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from msgspec import json

from agentbar.daemon.agents.calls import COMMAND_LENGTH
from agentbar.daemon.derive.links.rows import AMONG, STARTED_BY, listed, select_children
from agentbar.daemon.derive.links.rules.facts import LOOK_BACK, MINUTE, Child
from agentbar.daemon.derive.links.rules.sightings import may_hide_launch, plain, sight
from agentbar.daemon.model import EventKind, Mode
from agentbar.daemon.store.texts import Texts


class _Output(NamedTuple):
    copy_id: int
    event_index: int
    offset: int
    length: int
    started_at: int
    at: int
    call_id: str
    call_offset: int
    run_id: str
    targets: str | None  # The agents that the call is seen to launch.


_COLUMNS = """
    o.copy_id, o.event_index, o.offset, o.length, o.started_at, o.at, o.call_id, o.call_offset, c.run_id,
    (SELECT group_concat(target) FROM link_windows w WHERE w.run_id = c.run_id AND w.event_index = o.event_index)"""
_OPEN_AT_START = f"""r.id {AMONG} AND c.id = o.copy_id AND o.at >= r.started_at AND o.started_at <= {STARTED_BY}
    AND (r.mode != 'interactive' OR EXISTS (
        SELECT 1 FROM link_windows w WHERE w.run_id = c.run_id AND w.event_index = o.event_index))"""
_AROUND = f"""
    SELECT {_COLUMNS}, r.id FROM runs r CROSS JOIN outputs o CROSS JOIN copies c
    WHERE {_OPEN_AT_START} AND o.started_at >= r.started_at - {MINUTE} AND o.at - o.started_at <= {MINUTE}
    UNION ALL SELECT {_COLUMNS}, r.id FROM runs r CROSS JOIN outputs o INDEXED BY long_outputs CROSS JOIN copies c
    WHERE {_OPEN_AT_START} AND o.started_at >= r.started_at - {LOOK_BACK} AND o.at - o.started_at > {MINUTE}"""
_DURING = f"""(r.started_at BETWEEN {{0}} AND {{1}}
    OR r.started_at = {{0}} / {MINUTE} * {MINUTE} AND r.provider = 'cursor')"""
_OVERLAPPING_A_START = f"""
    SELECT {_COLUMNS} FROM json_each(?) CROSS JOIN outputs o CROSS JOIN copies c ON c.id = o.copy_id
    WHERE o.copy_id = CAST(key AS INTEGER) AND o.event_index >= value
        AND EXISTS (SELECT 1 FROM runs r WHERE {_DURING.format("o.started_at", "o.at")})"""
_DROP = "DELETE FROM sightings WHERE child = ? AND copy_id = ? AND event_index = ? AND offset = ?"


class OutputSearch:
    def __init__(self, db: sqlite3.Connection, texts: Texts) -> None:
        self._db = db
        self._texts = texts

    def seek(self, runs: list[Child]) -> None:
        """Look for new or changed runs in the calls that were open when they started."""
        by_id = {child.id: child for child in runs}
        known = f"""SELECT child, copy_id, event_index, offset FROM sightings JOIN sources ON id = copy_id >> 32
            WHERE child {AMONG} AND NOT missing"""
        outdated = set(self._db.execute(known, listed(by_id)))
        sought: dict[_Output, list[Child]] = defaultdict(list)
        for *row, id_ in self._db.execute(_AROUND, listed(by_id)):
            if _may_show(output := _Output(*row), by_id[id_]):
                sought[output].append(by_id[id_])
                outdated.discard((id_, *output[:3]))
        self._db.executemany(_DROP, outdated)
        for output in sorted(sought):  # File by file.
            self._look(output, sought[output])

    def scan(self, keys: list[tuple[int, int, int]], skipped: set[str]) -> set[str]:
        """Look in new outputs for the runs that started during their calls. Returns those that they show."""
        shown: set[str] = set()
        new = set(keys)
        first_calls = {copy_id: event_index for copy_id, event_index, _ in sorted(keys, reverse=True)}
        rows = self._db.execute(_OVERLAPPING_A_START, (json.encode(first_calls).decode(),))
        for output in [_Output(*row) for row in rows if row[:3] in new]:
            runs = select_children(self._db, _DURING.format("?1", "?2"), (output.started_at, output.at))
            if sought := [child for child in runs if child.id not in skipped and _may_show(output, child)]:
                shown.update(self._look(output, sought))
            self._db.execute(
                """UPDATE invocations SET ended_at = max(ended_at, ?)
                   WHERE run_id = ? AND event_index = ? AND call_number = 0""",
                (output.at, output.run_id, output.event_index),
            )
        return shown

    def _look(self, output: _Output, runs: list[Child]) -> list[str]:
        text = self._texts.read(output.copy_id, output.offset, EventKind.TOOL_RESULT, output.length, output.call_id)
        if text is None:
            return []  # The log is gone, so what was seen in it stands.
        text = plain(text)
        shown = {child.id: sighting for child in runs if any(sighting := sight(child, text, output.at))}
        command = self._script(output, text) if shown else ""
        self._db.executemany(_DROP, [(child.id, *output[:3]) for child in runs])
        self._db.executemany(
            "INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(id_, *output[:3], output.run_id, *sighting, command) for id_, sighting in shown.items()],
        )
        return list(shown)

    def _script(self, output: _Output, text: str) -> str:
        """The call's command, if it may hide a launch."""
        command = self._texts.read(output.copy_id, output.call_offset, EventKind.TOOL_CALL, None, output.call_id) or ""
        command = command[:COMMAND_LENGTH]
        return command if may_hide_launch(command, text) else ""


def _may_show(output: _Output, child: Child) -> bool:
    launchable = child.mode is not Mode.INTERACTIVE or child.provider in (output.targets or "")
    if not launchable or child.is_subagent or child.id == output.run_id:
        return False
    in_reach = child.started_at <= min(output.at, output.started_at + LOOK_BACK)
    return in_reach and 0 < output.started_at <= child.started_by
