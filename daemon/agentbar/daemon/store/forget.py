"""Removes runs for good: their rows, their text, and their way back in."""

import sqlite3
from collections.abc import Collection

from agentbar.daemon.queries.selection import Selection
from agentbar.daemon.store.sources import Sources, copy_range
from agentbar.daemon.store.sql import ANY_OF, array
from agentbar.daemon.store.writer import Writer

_FAMILY = """WITH RECURSIVE family (id) AS (
    VALUES (?) UNION SELECT child_run_id FROM edges JOIN family ON parent_run_id = family.id
) SELECT id FROM family"""


def select_runs(db: sqlite3.Connection, run_id: str = "", project: str = "", before: int = 0) -> list[str]:
    """The runs that match all that is given. A run of unknown age is never too old."""
    condition, arguments = Selection(project=project).sql()
    if run_id:
        condition, arguments = f"{condition} AND runs.id IN ({_FAMILY})", [*arguments, run_id]
    if before:
        condition = f"{condition} AND runs.started_at < ? AND runs.last_at BETWEEN 1 AND ?"
        arguments += [before, before - 1]
    return [found for (found,) in db.execute(f"SELECT id FROM runs WHERE {condition}", arguments)]


def expired_runs(db: sqlite3.Connection, now: int, kept_for: int, live_sessions: Collection[str]) -> list[str]:
    """Age counts back from the latest run at most, so that a clock which jumps ahead cannot empty the index."""
    (newest,) = db.execute("SELECT max(request_last_at) FROM runs WHERE request_last_at IS NOT NULL").fetchone()
    live = db.execute(f"SELECT id FROM runs WHERE session_id {ANY_OF} AND +latest", (array(live_sessions),))
    spared = {run_id for (run_id,) in live}
    before = max(min(now, newest or 0) - kept_for, 1)
    return [run_id for run_id in select_runs(db, before=before) if run_id not in spared]


def forget_runs(db: sqlite3.Connection, sources: Sources, writer: Writer, run_ids: list[str]) -> None:
    source_ids = set()
    for run_id in run_ids:
        db.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (run_id,))
        for (copy_id,) in db.execute("SELECT id FROM copies WHERE run_id = ?", (run_id,)).fetchall():
            writer.remove_copies(copy_id, copy_id)
            source_ids.add(copy_id >> 32)
    for source_id in source_ids:
        db.execute(
            """DELETE FROM sessions WHERE source_id = ? AND id NOT IN
            (SELECT session_id FROM copies WHERE id BETWEEN ? AND ? AND run_id != '')""",
            (source_id, *copy_range(source_id)),
        )
        writer.blank_bookmark(source_id)
        if db.execute(
            """SELECT 1 FROM sources WHERE id = ?1 AND missing
            AND NOT EXISTS (SELECT 1 FROM sessions WHERE source_id = ?1)""",
            (source_id,),
        ).fetchone():
            writer.clear(source_id)
            sources.delete(source_id)
