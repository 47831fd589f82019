"""Chooses the runs to forget."""

import sqlite3
from collections.abc import Collection

from agentbar.daemon.queries.selection import Selection
from agentbar.daemon.store.sql import ANY_OF, array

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
