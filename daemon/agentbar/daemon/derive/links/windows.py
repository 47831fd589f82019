"""Keeps `link_windows`: when each launch is open to a child.

Identical launches in a crowd would each be weighed against every child of the crowd. So a launch is closed once
CROWD of its twins have followed it, and the twins that close others take any number of children, as a loop does.
"""

import sqlite3
from collections import Counter, defaultdict
from zlib import crc32

from msgspec import msgpack

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links.rows import AMONG, SPANS, CallKey, listed
from agentbar.daemon.derive.links.rules.facts import PROMPTLY, Offer
from agentbar.daemon.derive.links.rules.timing import last_start
from agentbar.daemon.model import InvocationKind

CROWD = 16

_TWINS = "SELECT invocation_id, run_id, opens, latest, closes, crowded FROM link_windows WHERE shape = ? AND opens"


def update(db: sqlite3.Connection, ids: set[str]) -> tuple[set[str], set[CallKey]]:
    """Gives the other launches whose windows moved, and the calls that gained or lost a launch."""
    query = f"DELETE FROM link_windows WHERE invocation_id {AMONG} RETURNING run_id, event_index, shape, opens"
    old = db.execute(query, listed(ids)).fetchall()
    new = [_window(offer) for offer in link_rows.offers(db, ids)]
    db.executemany("INSERT INTO link_windows VALUES (?5, ?1, ?2, ?6, ?3, ?4, ?7, ?7, ?8, 0)", new)
    times = defaultdict(list)
    for _, _, shape, opens, *_ in (*old, *new):
        times[shape].append(opens)
    times.pop(0, None)
    moved = {id_ for shape, opens in times.items() for id_ in _thin_out(db, shape, min(opens), max(opens))}
    before, after = (Counter((run_id, index) for run_id, index, *_ in rows) for rows in (old, new))
    return moved, {call for call in before | after if before[call] != after[call]}


def _window(offer: Offer) -> tuple[str, int, int, int, str, str, int, int]:
    found_by_id = offer.kind is InvocationKind.SUBAGENT and offer.launch.session_id
    shape, latest = 0, -1
    if offer.at and not found_by_id:
        shape, latest = crc32(msgpack.encode((offer.kind, offer.launch))) | 1, last_start(offer)
    return (
        offer.run_id,
        offer.event_index,
        shape,
        offer.at,
        offer.id,
        offer.launch.target,
        latest,
        _span(offer.at, latest),
    )


def _span(opens: int, closes: int) -> int:
    return next(span for span in SPANS if closes - opens <= span)


def _thin_out(db: sqlite3.Connection, shape: int, first: int, last: int) -> list[str]:
    """Twins have changed between these times, which can only affect the CROWD on either side."""
    query = f"{_TWINS} < ? ORDER BY opens DESC, invocation_id DESC LIMIT {2 * CROWD}"
    twins = db.execute(query, (shape, first)).fetchall()[::-1]
    start = max(len(twins) - CROWD, 0)
    twins += db.execute(f"{_TWINS} BETWEEN ? AND ? ORDER BY opens, invocation_id", (shape, first, last))
    stop = len(twins) + CROWD
    twins += db.execute(f"{_TWINS} > ? ORDER BY opens, invocation_id LIMIT {2 * CROWD}", (shape, last))
    updates = []
    for place, (id_, run_id, opens, latest, *was) in enumerate(twins[start:stop], start):
        closes = min(latest, twins[place + CROWD][2]) if place + CROWD < len(twins) else latest
        crowded = False
        if place >= CROWD:
            _, its_run, its_opening, its_latest, *_ = twins[place - CROWD]
            crowded = its_run == run_id and opens < min(its_latest, its_opening + PROMPTLY)
        if was != [closes, crowded]:
            updates.append((closes, _span(opens, closes), crowded, id_))
    db.executemany("UPDATE link_windows SET closes = ?, span = ?, crowded = ? WHERE invocation_id = ?", updates)
    return [id_ for *_, id_ in updates]
