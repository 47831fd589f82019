"""Writes and removes the rows that stand for one source's records."""

import sqlite3
from collections.abc import Iterable

import msgspec
from msgspec import json, msgpack

from agentbar.daemon.agents.batch import Batch, Draft, Memory
from agentbar.daemon.model import Mode, Session, Tail
from agentbar.daemon.store import usage
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sources import copy_range
from agentbar.daemon.store.sql import ANY_OF, array
from agentbar.daemon.text import abridge

PAGE_EVENTS = 200

_STORE_COPY = "REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_encode = msgpack.Encoder().encode


class Writer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.changes = Changes()

    def store(self, provider: str, source_id: int, batch: Batch, memory: Memory) -> None:
        base = source_id << 32
        spenders = {number for number, _ in batch.usage}
        runs: set[int] = set()
        copies: list[Draft] = []
        forgotten = self._forgotten(batch.drafts.values())
        for draft in batch.drafts.values():
            draft.answer = "" if draft.mode is Mode.INTERACTIVE else abridge(draft.answer)
            if draft.run_id in forgotten:
                spenders.discard(draft.number)
            elif draft.run_id:
                runs.add(draft.number)
                self.changes.runs.add(draft.run_id)
                copies.append(draft)
            elif draft.number in spenders:
                self.changes.side_requests.add((provider, draft.session.id))
                copies.append(Draft(draft.number, draft.session))
        self._db.executemany(_STORE_COPY, [_copy_row(base, draft) for draft in copies])
        kept_sessions = {batch.drafts[number].session.id for number in runs}
        for session_id in {draft.session.id for draft in batch.drafts.values() if draft.run_id}:
            self._store_session(source_id, memory.drafts[session_id], is_kept=session_id in kept_sessions)
        pages = (
            (base + number, events[first].index, _encode(events[first : first + PAGE_EVENTS]))
            for number, events in batch.events.items()
            if number in runs
            for first in range(0, len(events), PAGE_EVENTS)
        )
        self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", pages)
        self._store_usage(base, batch, spenders)
        self._store_calls(base, batch)
        if forgotten:
            self._blank(source_id, memory)

    def touch(self, source_id: int) -> None:
        """Derive a source's runs again."""
        rows = self._db.execute("SELECT run_id FROM copies WHERE id BETWEEN ? AND ?", copy_range(source_id))
        self.changes.runs.update(run_id for (run_id,) in rows if run_id)

    def clear(self, source_id: int) -> None:
        self.remove_copies(*copy_range(source_id))
        for table in ("bookmarks", "sessions"):
            self._db.execute(f"DELETE FROM {table} WHERE source_id = ?", (source_id,))

    def remove_copies(self, first: int, last: int) -> None:
        db, changes, span = self._db, self.changes, (first, last)
        copies = db.execute(
            """SELECT run_id, provider, session_id FROM copies JOIN sources ON sources.id = copies.id >> 32
            WHERE copies.id BETWEEN ? AND ?""",
            span,
        ).fetchall()
        if not copies:
            return
        changes.runs.update(run_id for run_id, _, _ in copies if run_id)
        changes.side_requests.update((provider, session_id) for run_id, provider, session_id in copies if not run_id)
        changes.removed_copies.append(span)
        changes.outputs = [key for key in changes.outputs if not first <= key[0] <= last]
        within = "WHERE copy_id BETWEEN ? AND ?"
        usage.remove(db, span, changes)
        changes.invocations.update(found for (found,) in db.execute(f"SELECT id FROM invocations {within}", span))
        for table in ("events", "invocations", "outputs"):
            db.execute(f"DELETE FROM {table} {within}", span)
        db.execute("DELETE FROM copies WHERE id BETWEEN ? AND ?", span)

    def blank_bookmark(self, source_id: int) -> None:
        """Take the text of forgotten runs out of what a source's reader remembers."""
        for (saved,) in self._db.execute("SELECT memory FROM bookmarks WHERE source_id = ?", (source_id,)).fetchall():
            try:
                memory = msgpack.decode(saved, type=Memory)
            except msgspec.DecodeError:  # Another release wrote it, so the file is read again anyway.
                self._db.execute("DELETE FROM bookmarks WHERE source_id = ?", (source_id,))
                return
            self._blank(source_id, memory)
            self._db.execute("UPDATE bookmarks SET memory = ? WHERE source_id = ?", (_encode(memory), source_id))

    def _blank(self, source_id: int, memory: Memory) -> None:
        forgotten = self._forgotten(memory.drafts.values())
        for draft in memory.drafts.values():
            if draft.run_id in forgotten:
                draft.prompt, draft.answer, draft.changed_files, draft.tail = "", "", [], Tail()
                if not self._session(source_id, draft.session.id):
                    draft.session.title = ""
        memory.calls = {key: call for key, call in memory.calls.items() if call.run_id not in forgotten}

    def _session(self, source_id: int, session_id: str) -> tuple[bytes, str] | None:
        query = "SELECT session, last_run_id FROM sessions WHERE source_id = ? AND id = ?"
        row: tuple[bytes, str] | None = self._db.execute(query, (source_id, session_id)).fetchone()
        return row

    def _forgotten(self, drafts: Iterable[Draft]) -> set[str]:
        ids = array(draft.run_id for draft in drafts)
        return {run_id for (run_id,) in self._db.execute(f"SELECT run_id FROM forgotten WHERE run_id {ANY_OF}", (ids,))}

    def _store_session(self, source_id: int, last: Draft, is_kept: bool) -> None:
        session = last.session
        stored, row = self._session(source_id, session.id), (_encode(session), last.run_id)
        if stored == row or not (stored or is_kept):
            return
        self._db.execute("REPLACE INTO sessions VALUES (?, ?, ?, ?)", (source_id, session.id, *row))
        if stored and _shared_facts(msgpack.decode(stored[0], type=Session)) != _shared_facts(session):
            self.touch(source_id)

    def _store_usage(self, base: int, batch: Batch, spenders: set[int]) -> None:
        pages: dict[int, usage.Requests] = {base + number: {} for number in spenders}
        for (number, name), request in batch.usage.items():
            if number in spenders:
                pages[base + number][usage.key_of(name)] = request
        usage.store(self._db, pages, self.changes)

    def _store_calls(self, base: int, batch: Batch) -> None:
        """A call may belong to a run of an earlier batch, so each row asks whether its run is kept."""
        db, changes, span = self._db, self.changes, copy_range(base >> 32)
        kept = "WHERE EXISTS (SELECT 1 FROM copies WHERE id = ?1 AND run_id != '')"
        for call, found in batch.invocations:
            cursor = db.execute(
                f"INSERT OR IGNORE INTO invocations SELECT ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ? {kept}",
                (
                    *(base + call.draft, found.id, call.number, found.run_id, found.kind.value, found.launch.target),
                    *(found.command, found.call_id, found.event_index, found.at, found.ended_at),
                    *(found.launch.session_id, _encode(found.launch)),
                ),
            )
            if cursor.rowcount:
                changes.invocations.add(found.id)
                changes.runs.add(found.run_id)
        for update in batch.updates:
            where, call_key = "WHERE copy_id BETWEEN ? AND ? AND call_number = ?", (*span, update.number)
            for invocation_id, run_id in db.execute(f"SELECT id, run_id FROM invocations {where}", call_key).fetchall():
                changes.invocations.add(invocation_id)
                changes.runs.add(run_id)
            if update.child:
                db.execute(f"UPDATE invocations SET child_session = ? {where}", (update.child, *call_key))
            if update.ended_at:
                ending = (update.ended_at, update.failed)
                db.execute(f"UPDATE invocations SET ended_at = ?, failed = ? {where}", (*ending, *call_key))
            db.executemany(f"DELETE FROM invocations {where} AND id = ?", [(*call_key, id) for id in update.dropped])
        outputs = [
            (base + o.draft, o.event_index, o.offset, o.length, o.started_at, o.at, o.call_id, o.call_offset)
            for o in batch.outputs
        ]
        db.executemany(f"INSERT OR IGNORE INTO outputs SELECT ?, ?, ?, ?, ?, ?, ?, ? {kept}", outputs)
        changes.outputs += [row[:3] for row in outputs]


def _copy_row(base: int, draft: Draft) -> tuple[object, ...]:
    tail = draft.tail
    return (
        *(base + draft.number, draft.run_id, draft.session.id, draft.mode.value),
        *(draft.started_at, tail.last_at, draft.prompt, draft.answer, draft.directory, draft.model),
        *(draft.event_count, json.encode(draft.changed_files).decode(), _encode(tail), int(not tail.ending)),
    )


def _shared_facts(session: Session) -> tuple[str, str, str]:
    """What every run of a session shows, however early it is."""
    return session.title, session.parent_session, session.parent_call
