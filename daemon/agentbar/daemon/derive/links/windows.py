"""Keeps `link_windows`: when each launch is open to a child.

Identical launches in a crowd would each be weighed against every child of the crowd. So a launch is closed once
CROWD of its twins have followed it, and the twins that close others take any number of children, as a loop does.
Twins in other directories, such as worktrees, close it only to runs outside its own.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from zlib import crc32

from msgspec import msgpack
from msgspec.structs import replace

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links.rows import AMONG, SPANS, CallKey, listed
from agentbar.daemon.derive.links.rules.facts import PROMPTLY, Offer
from agentbar.daemon.derive.links.rules.timing import last_start
from agentbar.daemon.model import InvocationKind

CROWD = 16
PATH_TAIL = 200  # SQLite limits the length of a pattern.

_Row = tuple[Any, ...]


def update(db: sqlite3.Connection, ids: set[str]) -> tuple[set[str], set[CallKey]]:
    """Gives the other launches whose windows moved, and the calls that gained or lost a launch."""
    query = f"DELETE FROM link_windows WHERE invocation_id {AMONG} RETURNING run_id, event_index, shape, form, opens"
    old = db.execute(query, listed(ids)).fetchall()
    new = [_window(offer) for offer in link_rows.offers(db, ids)]
    db.executemany("INSERT INTO link_windows VALUES (?6, ?1, ?2, ?7, ?3, ?5, ?8, ?8, ?9, 0, ?10, ?4, ?8)", new)
    times: dict[tuple[Callable[..., list[str]], int], list[int]] = defaultdict(list)
    for _, _, shape, form, opens, *_ in (*old, *new):
        if shape:
            times[_thin_out, shape].append(opens)
            times[_confine, form].append(opens)
    moved = {id_ for (close, key), opens in times.items() for id_ in close(db, key, min(opens), max(opens))}
    before, after = (Counter((run_id, index) for run_id, index, *_ in rows) for rows in (old, new))
    return moved, {call for call in before | after if before[call] != after[call]}


def _window(offer: Offer) -> _Row:
    launch = offer.launch
    shape, form, latest = 0, 0, -1
    if offer.at and not (offer.kind is InvocationKind.SUBAGENT and launch.session_id):
        shape, form = (
            crc32(msgpack.encode((offer.kind, each))) | 1 for each in (launch, replace(launch, directory=""))
        )
        latest = last_start(offer)
    directory = f"%{launch.directory.removeprefix('/private')[-PATH_TAIL:]}%"
    return (
        *(offer.run_id, offer.event_index, shape, form, offer.at),
        *(offer.id, launch.target, latest, _span(offer.at, latest), directory),
    )


def _span(opens: int, closes: int) -> int:
    return next(span for span in SPANS if closes - opens <= span)


def _thin_out(db: sqlite3.Connection, shape: int, first: int, last: int) -> list[str]:
    updates = []
    for twin, closes, earlier in _twins(db, "shape", "run_id, closes, crowded", shape, first, last):
        id_, opens, _, run_id, *was = twin
        crowded = False
        if earlier:
            _, its_opening, its_latest, its_run, *_ = earlier
            crowded = its_run == run_id and opens < min(its_latest, its_opening + PROMPTLY)
        if was != [closes, crowded]:
            updates.append((closes, _span(opens, closes), crowded, id_))
    db.executemany("UPDATE link_windows SET closes = ?, span = ?, crowded = ? WHERE invocation_id = ?", updates)
    return [id_ for *_, id_ in updates]


def _confine(db: sqlite3.Connection, form: int, first: int, last: int) -> list[str]:
    twins = _twins(db, "form", "closes_elsewhere", form, first, last)
    updates = [(closes, id_) for (id_, *_, was), closes, _ in twins if closes != was]
    db.executemany("UPDATE link_windows SET closes_elsewhere = ? WHERE invocation_id = ?", updates)
    return [id_ for _, id_ in updates]


def _twins(
    db: sqlite3.Connection, by: str, columns: str, key: int, first: int, last: int
) -> Iterator[tuple[_Row, int, _Row | None]]:
    """Twins have changed between these times, which can only affect the CROWD on either side.

    Gives each of those, when it closes, and the twin that it closes in turn.
    """
    select = f"SELECT invocation_id, opens, latest, {columns} FROM link_windows WHERE {by} = ? AND opens"
    query = f"{select} < ? ORDER BY opens DESC, invocation_id DESC LIMIT {2 * CROWD}"
    twins = db.execute(query, (key, first)).fetchall()[::-1]
    start = max(len(twins) - CROWD, 0)
    twins += db.execute(f"{select} BETWEEN ? AND ? ORDER BY opens, invocation_id", (key, first, last))
    stop = len(twins) + CROWD
    twins += db.execute(f"{select} > ? ORDER BY opens, invocation_id LIMIT {2 * CROWD}", (key, last))
    for place, twin in enumerate(twins[start:stop], start):
        closes = min(twin[2], twins[place + CROWD][1]) if place + CROWD < len(twins) else twin[2]
        yield twin, closes, twins[place - CROWD] if place >= CROWD else None
