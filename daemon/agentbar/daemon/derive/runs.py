"""Derives one row per run from the copies that sources hold of it."""

import sqlite3
from collections import defaultdict
from typing import Any

from msgspec import Struct, msgpack

from agentbar.daemon.model import Session
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, SENIORITY, array

_COLUMNS = """id, provider, session_id, owner_id, started_at, copy_id,
    mode, directory, title, parent_session, parent_call, branch, last_at, open"""
_decode_session = msgpack.Decoder(Session).decode


class _Copy(Struct, gc=False):
    run_id: str
    id: int
    provider: str
    session_id: str
    session: bytes
    mode: str
    directory: str
    started_at: int
    last_at: int
    open: int
    rank: int
    event_count: int
    missing: int
    branch: str
    title: str | None


def derive_runs(db: sqlite3.Connection, changes: Changes) -> None:
    ids = (array(changes.runs),)
    copies: dict[str, list[_Copy]] = defaultdict(list)
    for row in db.execute(
        f"""SELECT run_id, copies.id, provider, session_id, session, mode, directory, started_at, last_at, open,
        rank, event_count, missing, branch,
        (SELECT title FROM titles WHERE titles.session_id = copies.session_id AND titles.provider = sources.provider)
        FROM copies CROSS JOIN sources ON sources.id = copies.id >> 32
        CROSS JOIN sessions ON source_id = sources.id AND sessions.id = session_id
        WHERE run_id {ANY_OF} ORDER BY {SENIORITY}, copies.id""",
        ids,
    ):
        copies[row[0]].append(_Copy(*row))
    rows = {run_id: _row(held) for run_id, held in copies.items()}
    before = {row[0]: row for row in db.execute(f"SELECT {_COLUMNS}, request_id FROM runs WHERE id {ANY_OF}", ids)}
    _note_changes(before, rows, changes)
    # Setting a column rewrites its indexes even if its value stays, and most changes are a run's growth.
    grown = {key for key, row in rows.items() if key in before and before[key][:-3] == row[:-2]}
    db.executemany("UPDATE runs SET last_at = ?, open = ? WHERE id = ?", [(*rows[key][-2:], key) for key in grown])
    # A session's title may come from a fork's copy of its prompt, which can be replaced under the same id.
    changes.described.update(row[1:3] for key, row in rows.items() if key not in grown or changes.removed_copies)
    db.executemany("DELETE FROM runs WHERE id = ?", [(run_id,) for run_id in changes.runs - rows.keys()])
    db.executemany(
        f"""INSERT INTO runs ({_COLUMNS}, request_id)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?1) ON CONFLICT DO UPDATE SET
        session_id = ?3, owner_id = ?4, started_at = ?5, copy_id = ?6, mode = ?7, directory = ?8, title = ?9,
        parent_session = ?10, parent_call = ?11, branch = ?12, last_at = ?13, open = ?14""",
        [row for key, row in rows.items() if key not in grown],
    )
    _choose_invocations(db, copies, changes)
    for provider, session_id in changes.sessions | changes.side_requests:
        _number(db, provider, session_id, changes)


def _fullest(copies: list[_Copy]) -> _Copy:
    """Copies are prefixes of one another. Within one file the last goes on growing."""
    senior = copies[0].id >> 32
    return max(copies, key=lambda c: (c.rank, c.event_count, not c.missing, c.id >> 32 == senior and c.id))


def _row(copies: list[_Copy]) -> tuple[Any, ...]:
    """The senior copy says whose run it is. That session's copies, best first, fill in what they know."""
    owner = fullest = copies[0]
    facts = _facts(owner)
    if len(copies) > 1:
        own = sorted((copy for copy in copies if copy.session_id == owner.session_id), key=lambda copy: -copy.rank)
        owner, fullest = own[0], _fullest(copies)
        facts = tuple(next(filter(None, values), "") for values in zip(*map(_facts, own), strict=True))
    identity = owner.run_id, owner.provider, owner.session_id, owner.id, owner.started_at
    return *identity, fullest.id, *facts, fullest.last_at, fullest.open


def _facts(copy: _Copy) -> tuple[str, ...]:
    session = _decode_session(copy.session)
    return (
        copy.mode,
        copy.directory,
        copy.title or session.title,
        session.parent_session,
        session.parent_call,
        copy.branch,
    )


def _note_changes(before: dict[str, Any], rows: dict[str, Any], changes: Changes) -> None:
    """Mark the sessions in which a run came, went or moved, and the requests of all."""
    moved = {row[:5] for row in before.values()} ^ {row[:5] for row in rows.values()}
    changes.sessions.update(row[1:3] for row in moved)
    changes.requests.update(before[run_id][-1] if run_id in before else run_id for run_id in changes.runs)


def _choose_invocations(db: sqlite3.Connection, copies: dict[str, list[_Copy]], changes: Changes) -> None:
    """Each comes from one copy of the best rank: the fullest, else the senior."""
    contested = [run_id for run_id, held in copies.items() if len(held) > 1 or changes.removed_copies]
    holders: dict[str, dict[int, str]] = defaultdict(dict)
    for invocation_id, copy_id, run_id in db.execute(
        f"""SELECT id, copy_id, run_id FROM launches WHERE id {ANY_OF}
        UNION SELECT id, copy_id, run_id FROM launches WHERE run_id {ANY_OF}""",
        (array(changes.invocations), array(contested)),
    ):
        holders[invocation_id][copy_id] = run_id
    ids = changes.invocations | holders.keys()
    before = dict(db.execute(f"SELECT id, copy_id FROM invocations WHERE id {ANY_OF}", (array(ids),)))
    for invocation_id in ids:
        held, chosen = holders[invocation_id], None
        if rivals := copies.get(next(iter(held.values()), "")):
            fullest = _fullest(rivals)
            chosen = next((c.id for c in (fullest, *rivals) if c.rank == fullest.rank and c.id in held), None)
        if invocation_id in changes.invocations or chosen != before.get(invocation_id):
            changes.invocations.add(invocation_id)
            db.execute("DELETE FROM invocations WHERE id = ?", (invocation_id,))
            db.execute(
                """INSERT INTO invocations SELECT copy_id, id, call_number, run_id, kind, target, command, call_id,
                event_index, at, ended_at, failed, child_session, launch, rowid
                FROM launches WHERE copy_id = ? AND id = ?""",
                (chosen, invocation_id),
            )


def _number(db: sqlite3.Connection, provider: str, session_id: str, changes: Changes) -> None:
    rows = db.execute(
        """SELECT id, owner_id, number, latest, request_id FROM runs WHERE session_id = ? AND +provider = ?
        ORDER BY started_at, owner_id & 0xFFFFFFFF, id""",
        (session_id, provider),
    ).fetchall()
    if len({row[1] >> 32 for row in rows}) == 1:  # One file's order holds even if the clock jumped.
        rows.sort(key=lambda row: row[1])
    has_side_requests = "SELECT 1 FROM copies WHERE run_id = '' AND session_id = ?"
    share_out = (provider, session_id) in changes.side_requests or db.execute(
        has_side_requests, (session_id,)
    ).fetchone()
    moves = []
    for number, (run_id, _, old_number, was_latest, request_id) in enumerate(rows):
        latest = int(number == len(rows) - 1)
        if moved := (number != old_number or latest != was_latest):
            moves.append((number, latest, run_id))
        if moved or share_out:
            changes.runs.add(run_id)
            changes.requests.add(request_id)
    db.executemany("UPDATE runs SET number = ?, latest = ? WHERE id = ?", moves)
