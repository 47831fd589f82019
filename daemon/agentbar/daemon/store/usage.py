"""Keeps the model requests of each copy, and knows which of them stand in several."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from hashlib import blake2b

from msgspec import msgpack

from agentbar.daemon.agents.batch import Usage
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, array

Requests = dict[int, Usage]
"""By key."""

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Requests).decode


def key_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


def store(db: sqlite3.Connection, pages: dict[int, Requests], changes: Changes) -> None:
    db.executemany("INSERT INTO usage VALUES (?, ?)", [(copy_id, _encode(page)) for copy_id, page in pages.items()])
    claims = [(key, copy_id) for copy_id, page in pages.items() for key in page]
    if db.executemany("INSERT OR IGNORE INTO usage_keys VALUES (?, ?)", claims).rowcount >= len(claims):
        return
    keys = array([key for key, _ in claims])
    holders = dict(db.execute(f"SELECT key, copy_id FROM usage_keys WHERE key {ANY_OF}", (keys,)))
    shared = [(key, holder) for key, copy_id in claims if holders[key] != copy_id for holder in (copy_id, holders[key])]
    db.executemany("INSERT OR IGNORE INTO shared_usage VALUES (?, ?)", shared)
    _touch_sharers(db, keys, changes)


def remove(db: sqlite3.Connection, span: tuple[int, int], changes: Changes) -> None:
    within = "copy_id BETWEEN ? AND ?"
    pages = db.execute(f"SELECT page FROM usage WHERE {within}", span)
    keys = array([key for (page,) in pages for key in _decode(page)])
    db.execute(f"DELETE FROM usage WHERE {within}", span)
    db.execute(f"DELETE FROM usage_keys WHERE key {ANY_OF} AND +{within}", (keys, *span))
    if db.execute(f"DELETE FROM shared_usage WHERE {within}", span).rowcount:
        db.execute(
            f"INSERT OR IGNORE INTO usage_keys SELECT key, copy_id FROM shared_usage WHERE key {ANY_OF}", (keys,)
        )
        _touch_sharers(db, keys, changes)


def load(db: sqlite3.Connection, copy_ids: Collection[int]) -> dict[int, Requests]:
    """By copy. A request whose lines came in two reads keeps its first time and its largest output."""
    found: dict[int, Requests] = defaultdict(dict)
    query = f"SELECT copy_id, page FROM usage WHERE copy_id {ANY_OF} ORDER BY copy_id, rowid"
    for copy_id, page in db.execute(query, (array(copy_ids),)):
        known, later = found[copy_id], _decode(page)
        for key in known.keys() & later.keys():
            later[key].at = known[key].at
            later[key] = fullest((known[key], later[key]))
        known.update(later)
    return found


def fullest(versions: Iterable[Usage]) -> Usage:
    return max(versions, key=lambda usage: usage.output)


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
