"""Turns the claims that have won into rows of `edges`."""

import sqlite3

from msgspec import msgpack

from agentbar.daemon.derive.links.rows import AMONG, listed
from agentbar.daemon.derive.links.rules.facts import Claim
from agentbar.daemon.derive.links.rules.match import Board
from agentbar.daemon.model import Confidence, InvocationKind, Launch

AMBIGUOUS = " Another pairing fits equally well, so the earliest was taken."


def publish(db: sqlite3.Connection, board: Board, runs: set[str]) -> set[str]:
    """Bring these runs' edges up to date. Returns the runs whose edge changed."""
    runs = runs | {run for (run,) in db.execute("SELECT run_id FROM link_loops")}
    looped = _on_cycles(board, runs)
    db.execute("DELETE FROM link_loops")
    db.executemany("INSERT INTO link_loops VALUES (?)", [(run,) for run in looped])
    changed = set()
    left: set[str] = set()
    scripts: dict[str, Claim] = {}
    for run in runs | looped:
        winner = board.holder(run)
        _mark_winner(db, run, winner)
        new = _edge(winner, board.ambiguous(winner)) if winner and run not in looped else None
        old = db.execute("SELECT * FROM edges WHERE child_run_id = ?", (run,)).fetchone()
        if winner and new and winner.hidden:
            scripts[winner.invocation] = winner
        if new == (old and tuple(old)):
            continue
        changed.add(run)
        if old:
            left.add(old[2])
            db.execute("DELETE FROM edges WHERE child_run_id = ?", (run,))
        if new:
            db.execute("INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?)", new)
    _list_scripts(db, scripts, left)
    return changed


def _mark_winner(db: sqlite3.Connection, run: str, winner: Claim | None) -> None:
    db.execute(
        """UPDATE link_claims SET won = NOT won
           WHERE child = ? AND won != (invocation IS ? AND parent IS ?)""",
        (run, winner and winner.invocation, winner and winner.parent),
    )


def _edge(claim: Claim, ambiguous: bool) -> tuple[str, str, str, str, str, bool]:
    confidence = Confidence.CONFIRMED if claim.confirmed else Confidence.INFERRED
    evidence = claim.evidence + AMBIGUOUS * ambiguous
    return claim.child, claim.parent, claim.invocation, confidence.value, evidence, ambiguous


def _on_cycles(board: Board, runs: set[str]) -> set[str]:
    """Only logs with wrong or missing times make a cycle, and then none of its edges can be trusted."""
    looped: set[str] = set()
    seen: set[str] = set()
    for run in runs:
        path = []
        while run not in seen and (winner := board.holder(run)):
            seen.add(run)
            path.append(run)
            run = winner.parent
        if run in path:
            looped.update(path[path.index(run) :])
    return looped


def _list_scripts(db: sqlite3.Connection, scripts: dict[str, Claim], left: set[str]) -> None:
    """A command that hides its launch is an invocation for as long as it has a child."""
    db.execute(
        f"""DELETE FROM invocations WHERE id {AMONG} AND call_number = 0
            AND NOT EXISTS (SELECT 1 FROM edges WHERE invocation_id = invocations.id)""",
        listed(left),
    )
    for id_, claim in scripts.items():
        (target,) = db.execute("SELECT provider FROM runs WHERE id = ?", (claim.child,)).fetchone()
        db.execute("DELETE FROM invocations WHERE id = ?", (id_,))
        db.execute(
            """INSERT INTO invocations (copy_id, id, call_number, run_id, kind, target, command, call_id,
                   event_index, at, ended_at, failed, child_session, launch)
               SELECT copy_id, ?, 0, parent, ?, ?, command, call_id, event_index, started_at, max(at), 0, '', ?
               FROM outputs JOIN (
                   SELECT copy_id, event_index, parent, command FROM sightings
                   WHERE parent = ? AND event_index = ? AND command != '' LIMIT 1
               ) USING (copy_id, event_index)""",
            (id_, InvocationKind.SHELL, target, msgpack.encode(Launch(target)), claim.parent, claim.event_index),
        )
