"""Knows which model requests stand in several copies."""

import sqlite3

from agentbar.daemon.store import usage
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, array


def learn(db: sqlite3.Connection, changes: Changes) -> None:
    claims = list({(key, copy_id) for copy_id, page in changes.usage for key in page})
    if db.executemany("INSERT OR IGNORE INTO usage_keys VALUES (?, ?)", claims).rowcount >= len(claims):
        return
    keys = array([key for key, _ in claims])
    holders = dict(db.execute(f"SELECT key, copy_id FROM usage_keys WHERE key {ANY_OF}", (keys,)))
    shared = [(key, holder) for key, copy_id in claims if holders[key] != copy_id for holder in (copy_id, holders[key])]
    db.executemany("INSERT OR IGNORE INTO shared_usage VALUES (?, ?)", shared)
    _touch_sharers(db, keys, changes)


def unlearn(db: sqlite3.Connection, span: tuple[int, int], changes: Changes) -> None:
    within = "copy_id BETWEEN ? AND ?"
    keys = array([key for _, page in usage.pages(db, span) for key in page])
    db.execute(f"DELETE FROM usage_keys WHERE key {ANY_OF} AND +{within}", (keys, *span))
    if db.execute(f"DELETE FROM shared_usage WHERE {within}", span).rowcount:
        db.execute(
            f"INSERT OR IGNORE INTO usage_keys SELECT key, copy_id FROM shared_usage WHERE key {ANY_OF}", (keys,)
        )
        _touch_sharers(db, keys, changes)


def _touch_sharers(db: sqlite3.Connection, keys: str, changes: Changes) -> None:
    for run_id, provider, session_id in db.execute(
        f"""SELECT run_id, provider, session_id FROM copies JOIN sources ON sources.id = copies.id >> 32
        WHERE copies.id IN (SELECT copy_id FROM shared_usage WHERE key {ANY_OF})""",
        (keys,),
    ):
        if run_id:
            changes.runs.add(run_id)
        else:
            changes.side_requests.add((provider, session_id))
