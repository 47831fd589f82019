"""Removes runs for good: their rows, their text, and their way back in."""

import sqlite3

from agentbar.daemon.store import launches
from agentbar.daemon.store.sources import Sources, copy_range
from agentbar.daemon.store.writer import Writer, mark_of

_COPIES = """SELECT copies.id, provider, session_id, started_at, prompt
    FROM copies JOIN sources ON sources.id = copies.id >> 32 WHERE run_id = ? ORDER BY born, copies.id"""


def forget_runs(db: sqlite3.Connection, sources: Sources, writer: Writer, run_ids: list[str]) -> None:
    source_ids = set()
    for run_id in run_ids:
        for copy_id, *identity in db.execute(_COPIES, (run_id,)).fetchall():
            db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", (run_id, mark_of(*identity)))
            writer.remove_copies(copy_id, copy_id)
            source_ids.add(copy_id >> 32)
    launches.forget(db, run_ids)
    for source_id in source_ids:
        db.execute(
            """DELETE FROM sessions WHERE source_id = ? AND id NOT IN
            (SELECT session_id FROM copies WHERE id BETWEEN ? AND ? AND run_id != '')""",
            (source_id, *copy_range(source_id)),
        )
        sources.drop_reader_state(source_id)
        if db.execute(
            """SELECT 1 FROM sources WHERE id = ?1 AND missing
            AND NOT EXISTS (SELECT 1 FROM sessions WHERE source_id = ?1)""",
            (source_id,),
        ).fetchone():
            writer.clear(source_id)
            sources.delete(source_id)
