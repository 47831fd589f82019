"""Turns the claims that have won into rows of `edges`."""

import sqlite3

from msgspec import msgpack

from agentbar.daemon.derive.links.rows import CallKey
from agentbar.daemon.derive.links.rules.facts import Claim
from agentbar.daemon.derive.links.rules.match import Board
from agentbar.daemon.derive.links.scenes import load_script
from agentbar.daemon.model import Confidence, InvocationKind, Launch
from agentbar.daemon.shell_hints import detaches

AMBIGUOUS = " Another pairing fits equally well, so the earliest was taken."

_SCRIPT_OF = "SELECT run_id, event_index FROM invocations WHERE id = ? AND call_number = 0"


def publish(db: sqlite3.Connection, board: Board, runs: set[str], scripts: set[CallKey]) -> set[str]:
    """Bring these runs' edges up to date. Returns the runs whose edge changed, and adds to the `scripts` to list."""
    runs = runs | {run for (run,) in db.execute("SELECT run_id FROM link_loops")}
    looped = _on_cycles(board, runs)
    db.execute("DELETE FROM link_loops")
    db.executemany("INSERT INTO link_loops VALUES (?)", [(run,) for run in looped])
    changed = set()
    for run in runs | looped:
        winner = board.holder(run)
        _mark_winner(db, run, winner)
        new = _edge(winner, board.ambiguous(winner)) if winner and run not in looped else None
        old = db.execute("SELECT * FROM edges WHERE child_run_id = ?", (run,)).fetchone()
        if new == (old and tuple(old)):
            continue
        changed.add(run)
        if old:
            scripts.update(db.execute(_SCRIPT_OF, (old[2],)))
            db.execute("DELETE FROM edges WHERE child_run_id = ?", (run,))
        if winner and new:
            if winner.hidden:
                scripts.add((winner.parent, winner.event_index))
            db.execute("INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?)", new)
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


def list_scripts(db: sqlite3.Connection, calls: set[CallKey]) -> None:
    """A command that hides its launch is an invocation for as long as it has a child."""
    for call in calls:
        db.execute("DELETE FROM invocations WHERE run_id = ? AND event_index = ? AND call_number = 0", call)
        targets = db.execute(
            """SELECT DISTINCT invocation, provider FROM link_claims c
               CROSS JOIN edges ON child_run_id = child AND +invocation_id = invocation CROSS JOIN runs ON id = child
               WHERE c.parent = ? AND script = ?""",
            call,
        ).fetchall()
        if targets and (script := load_script(db, call)):
            facts = script.command, script.call_id, script.at, script.ended_at
            db.executemany(
                """INSERT INTO invocations (copy_id, run_id, event_index, id, call_number, kind, target, launch,
                       command, call_id, at, ended_at, failed, child_session)
                   SELECT copy_id, ?1, ?2, ?, 0, ?, ?, ?, ?, ?, ?, ?, 0, '' FROM runs WHERE id = ?1""",
                [
                    (
                        *call,
                        id_,
                        InvocationKind.SHELL,
                        target,
                        msgpack.encode(Launch(target, detached=detaches(script.command))),
                        *facts,
                    )
                    for id_, target in targets
                ],
            )
