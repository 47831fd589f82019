"""Reads the index as model values."""

import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct, json, msgpack
from msgspec.structs import replace

from agentbar.daemon.model import (
    Confidence,
    Edge,
    Event,
    Invocation,
    InvocationKind,
    Launch,
    Mode,
    Origin,
    Run,
    Session,
    State,
    Tail,
    Tokens,
)
from agentbar.daemon.queries.selection import Selection
from agentbar.daemon.store import events
from agentbar.daemon.store.sql import ANY_OF, array

Cursor = tuple[int, str]
"""A place in a list that is ordered by time and id, latest first."""

FIRST_PAGE: Cursor = (1 << 62, "")
OPENING_LENGTH = 300

_FILE_STAMP = """iif(unit = '', stamp, coalesce((SELECT whole.stamp FROM sources whole
    WHERE (whole.folder, whole.file, whole.unit) = (sources.folder, sources.file, '') AND NOT whole.missing), ''))"""
_RUNS = f"""SELECT runs.id, runs.provider, runs.session_id, number, latest, substr(prompt, 1, {OPENING_LENGTH}), title,
    runs.mode, runs.directory, model, runs.started_at, tail, event_count, changed_files,
    input, cache_read, cache_write, output, cost, unpriced, request_id, depth,
    session, runs.copy_id, root, folder, file, iif(last_run_id = runs.id, {_FILE_STAMP}, ''), missing,
    parent_run_id, invocation_id, confidence, evidence, ambiguous,
    kind, substr(command, 1, {OPENING_LENGTH}), call_id, ended_at, launch,
    runs.branch, repository, predecessor_id, successor_id, bases, borrowed,
    (SELECT s.title FROM session_summaries s WHERE (s.session_id, s.provider) = (runs.session_id, runs.provider))
    FROM runs JOIN copies ON copies.id = runs.copy_id JOIN sources ON sources.id = runs.copy_id >> 32
    JOIN sessions ON sessions.source_id = sources.id AND sessions.id = copies.session_id
    LEFT JOIN edges ON child_run_id = runs.id
    LEFT JOIN invocations ON invocations.id = invocation_id"""
_INVOCATIONS = """SELECT invocations.id, run_id, kind, command, call_id, event_index, at, launch, ended_at, failed
    FROM invocations"""
_UNMATCHED = "NOT EXISTS (SELECT 1 FROM edges WHERE invocation_id = invocations.id)"

_decode_tail = msgpack.Decoder(Tail).decode
_decode_session = msgpack.Decoder(Session).decode
_decode_launch = msgpack.Decoder(Launch).decode


class UnknownRunError(LookupError):
    pass


class AmbiguousRunError(LookupError):
    pass


class Place(Struct, frozen=True):
    """An item of a list, with the run by which it is judged."""

    cursor: Cursor
    run_id: str
    request_id: str


class Queries:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def resolve(self, reference: str) -> tuple[str, str]:
        """The ids of the run that a user means, and of its request."""
        if not reference:
            raise AmbiguousRunError("No run was named. Give a run id, a session id or a prefix of either.")
        for end in (reference, reference + "\U0010ffff"):
            found: list[tuple[str, str]] = self.db.execute(
                """SELECT id, request_id FROM runs WHERE id BETWEEN ?1 AND ?2
                UNION SELECT id, request_id FROM runs WHERE session_id BETWEEN ?1 AND ?2 AND +latest LIMIT 6""",
                (reference, end),
            ).fetchall()
            if len(found) == 1:
                return found[0]
            if found:
                some = ", ".join(run_id for run_id, _ in found[:5]) + (" and more" if len(found) > 5 else "")
                raise AmbiguousRunError(f"{reference[:80]!r} fits several runs: {some}. Give more of the id.")
        raise UnknownRunError(f"No run or session has an id that starts with {reference[:80]!r}.")

    def requests(self, request_ids: Collection[str]) -> dict[str, list[Run]]:
        """All runs of each request."""
        members: dict[str, list[Run]] = {}
        for row in self.db.execute(f"{_RUNS} WHERE request_id {ANY_OF}", (array(request_ids),)):
            run = _run(row)
            members.setdefault(run.request_id, []).append(run)
        return members

    def runs(self, run_ids: Collection[str]) -> list[Run]:
        return list(map(_run, self.db.execute(f"{_RUNS} WHERE runs.id {ANY_OF}", (array(run_ids),))))

    def last_activity(self, request_id: str) -> dict[str, int]:
        """Of each run of the request."""
        return dict(self.db.execute("SELECT id, last_at FROM runs WHERE request_id = ?", (request_id,)))

    def request_ids(self, run_ids: Collection[str]) -> dict[str, str]:
        return dict(self.db.execute(f"SELECT id, request_id FROM runs WHERE id {ANY_OF}", (array(run_ids),)))

    def run_places(self, selection: Selection, after: Cursor, limit: int, children_only: bool = False) -> list[Place]:
        condition, arguments = selection.sql()
        return self._places(
            f"""SELECT started_at, id, id, request_id FROM runs
            WHERE {condition} AND depth >= ? AND (started_at, id) < (?, ?) ORDER BY 1 DESC, 2 DESC LIMIT ?""",
            (*arguments, children_only, *after, limit),
        )

    def request_places(self, selection: Selection, after: Cursor, limit: int) -> list[Place]:
        condition, arguments = selection.sql(times=False)
        has_member = (
            f"roots.id IN (SELECT request_id FROM runs WHERE {condition})"
            if selection.narrow
            else f"EXISTS (SELECT 1 FROM runs WHERE runs.request_id = roots.id AND {condition})"
        )
        return self._places(
            f"""SELECT request_last_at, id, id, id FROM runs AS roots
            WHERE request_last_at >= ? AND +started_at < ? AND (request_last_at, id) < (?, ?)
            AND {has_member}
            ORDER BY 1 DESC, 2 DESC LIMIT ?""",
            (selection.since, selection.until or FIRST_PAGE[0], *after, *arguments, limit),
        )

    def invocation_places(self, selection: Selection, after: Cursor, limit: int, unmatched_only: bool) -> list[Place]:
        condition, arguments = selection.sql()
        return self._places(
            f"""SELECT at, invocations.id, run_id, request_id FROM invocations JOIN runs ON runs.id = run_id
            WHERE {condition} AND {_UNMATCHED if unmatched_only else 1}
            AND (at, invocations.id) < (?, ?) ORDER BY 1 DESC, 2 DESC LIMIT ?""",
            (*arguments, *after, limit),
        )

    def invocation(self, invocation_id: str) -> Invocation:
        return _invocation(self.db.execute(f"{_INVOCATIONS} WHERE id = ?", (invocation_id,)).fetchone())

    def invocations_of(self, run_id: str) -> list[Invocation]:
        query = f"{_INVOCATIONS} WHERE run_id = ? ORDER BY event_index, at, serial, id"
        return list(map(_invocation, self.db.execute(query, (run_id,))))

    def children_of(self, invocation_id: str, limit: int) -> list[str]:
        rows = self.db.execute(
            """SELECT child_run_id FROM edges JOIN runs ON runs.id = child_run_id
            WHERE invocation_id = ? ORDER BY started_at, id LIMIT ?""",
            (invocation_id, limit),
        )
        return [child for (child,) in rows]

    def copy_of(self, reference: str) -> int:
        """The copy that gives a run's events."""
        return int(self.db.execute("SELECT copy_id FROM runs WHERE id = ?", self.resolve(reference)[:1]).fetchone()[0])

    def events(self, copy_id: int, start: int = 0) -> Iterator[Event]:
        return events.load(self.db, copy_id, start)

    def events_at(self, copy_id: int, indexes: Collection[int], start: int = 0) -> Iterator[Event]:
        wanted = {index for index in indexes if index >= max(start, 0)}
        found = self.events(copy_id, min(wanted)) if wanted else ()
        return islice((event for event in found if event.index in wanted), len(wanted))

    def latest_requests(self, provider: str, since: int, limit: int) -> list[str]:
        rows = self.db.execute(
            """SELECT id FROM runs WHERE provider = ? AND request_last_at >= ? AND latest
            ORDER BY request_last_at DESC LIMIT ?""",
            (provider, since, limit),
        )
        return [request_id for (request_id,) in rows]

    def possibly_live_requests(self, since: int, live_sessions: Collection[str]) -> list[str]:
        """Those written lately, and those with a run in a session whose process is alive."""
        rows = self.db.execute(
            f"""SELECT id FROM runs WHERE request_last_at >= ?
            UNION SELECT request_id FROM runs WHERE session_id {ANY_OF} AND +latest""",
            (since, array(live_sessions)),
        )
        return [request_id for (request_id,) in rows]

    def _places(self, query: str, arguments: Sequence[object]) -> list[Place]:
        return [Place(row[:2], row[2], row[3]) for row in self.db.execute(query, arguments)]


def _tokens(counts: Sequence[Any]) -> Tokens | None:
    return None if counts[0] is None else Tokens(*counts)


def _run(row: Sequence[Any]) -> Run:
    run_id, provider, session_id, number, latest, prompt, title, mode, directory, model, started_at = row[:11]
    tail, event_count, changed_files = row[11:14]
    cost, unpriced, request_id, depth, session, copy_id, root, folder, file, stamp, missing = row[18:29]
    branch, repository, predecessor_id, successor_id, bases, borrowed, session_title = row[39:]
    signal = _decode_tail(tail)
    if successor_id:  # Its plan was accepted, though its own log shows only that it was left.
        signal = replace(signal, ending=State.COMPLETED, ending_stated=True, reason="", proposal="", open_calls={})
    return Run(
        id=run_id,
        provider=provider,
        session_id=session_id,
        index=number,
        latest=bool(latest),
        prompt=prompt,
        title=title,
        mode=Mode(mode),
        directory=directory,
        model=model,
        started_at=started_at,
        tail=signal,
        event_count=event_count,
        changed_files=json.decode(changed_files),
        tokens=_tokens(row[14:18]),
        cost=cost,
        unpriced_models=unpriced.splitlines(),
        request_id=request_id,
        depth=depth,
        origin=_origin(run_id, row[29:39]) if row[29] else None,
        writer=_decode_session(session),
        copy_id=copy_id,
        root=os.fsdecode(root),
        source_path=os.fsdecode(folder + b"/" + file),
        head_stamp=stamp,
        source_missing=bool(missing),
        cost_bases=bases,
        borrowed_models=borrowed.splitlines(),
        branch=branch,
        repository=repository,
        predecessor_id=predecessor_id,
        successor_id=successor_id,
        session_title=session_title or "",
    )


def _origin(child_id: str, row: Sequence[Any]) -> Origin:
    parent_id, invocation_id, confidence, evidence, ambiguous, kind, command, call_id, ended_at, encoded = row
    edge = Edge(parent_id, child_id, invocation_id, Confidence(confidence), evidence, bool(ambiguous))
    if kind is None:
        return Origin(edge)
    launch = _decode_launch(encoded)
    returned_at = 0 if launch.detached or kind == InvocationKind.MENTION else ended_at
    return Origin(edge, InvocationKind(kind), command, call_id, returned_at, launch.mode is Mode.HEADLESS)


def _invocation(row: Sequence[Any]) -> Invocation:
    invocation_id, run_id, kind, command, call_id, event_index, at, launch, ended_at, failed = row
    return Invocation(
        invocation_id,
        run_id,
        InvocationKind(kind),
        command,
        call_id,
        event_index,
        at,
        _decode_launch(launch),
        ended_at,
        failed,
    )
