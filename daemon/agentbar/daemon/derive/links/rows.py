"""Finds the launches that could have started a run, and the runs that a launch could have started.

The two directions must agree on every pair that can become a claim, or the result would depend on which came first.
"""

import sqlite3
from collections.abc import Container, Iterable, Iterator
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from agentbar.daemon.derive.links.rules.evidence import LONG_WAIT, kinship
from agentbar.daemon.derive.links.rules.facts import LOOK_BACK, MINUTE, Child, Claim, Echo, Offer, Sighting
from agentbar.daemon.derive.links.rules.sightings import runs_script
from agentbar.daemon.model import InvocationKind, Launch, Mode, stable_id
from agentbar.daemon.store.sql import array

SPANS = (2 * MINUTE, LONG_WAIT + MINUTE, LOOK_BACK)

Pair = tuple[Offer, Child, Sighting]

_MODES = {mode.value: mode for mode in Mode}
_decode_launch = msgpack.Decoder(Launch).decode
decode_claim = msgpack.Decoder(Claim).decode

_CHILDREN = """
    SELECT r.id, r.provider, r.session_id, r.number = 0, r.mode, r.parent_session, r.parent_call,
        iif(r.parent_session = '', 0, EXISTS (
            SELECT 1 FROM copies
            WHERE id BETWEEN r.owner_id >> 32 << 32 AND r.owner_id | 0xffffffff AND session_id = r.parent_session)),
        r.directory, r.started_at, iif(r.open, 0, r.last_at), c.prompt, iif(r.open, '', c.answer)
    FROM runs r CROSS JOIN copies c ON c.id = r.copy_id WHERE """

_OFFERS = """
    SELECT i.id, i.kind, i.run_id, r.provider, r.session_id, r.parent_session, i.call_id, i.event_index,
        i.at, i.ended_at, i.failed, i.launch, i.child_session
    FROM invocations i CROSS JOIN runs r ON r.id = i.run_id WHERE i.call_number != 0 AND """

AMONG = "IN (SELECT value FROM json_each(?1))"
STARTED_BY = f"r.started_at + iif(r.provider = 'cursor' AND r.started_at % {MINUTE} = 0, {MINUTE}, 0)"
"""No earlier than `Child.started_by`."""

_IN_WINDOW = f"w.target = +r.provider AND w.opens <= {STARTED_BY} AND w.closes >= r.started_at"
_BY_ID = (
    "i.child_session = r.session_id AND i.child_session != '' AND i.kind = 'subagent'",
    "i.call_id = r.parent_call AND r.parent_call != '' AND i.kind = 'subagent'",
)
_UNTIMED = """+r.started_at = 0 AND r.parent_session != '' AND p.session_id = r.parent_session
    AND i.run_id = p.id AND i.kind = 'subagent'"""
_FROM_CHILDREN = " UNION ALL ".join(
    [
        f"""SELECT w.invocation_id, r.id FROM runs r CROSS JOIN ({" UNION ".join(f"SELECT {s} span" for s in SPANS)}) s
            CROSS JOIN link_windows w
            WHERE r.id {AMONG} AND {_IN_WINDOW} AND w.span = s.span AND w.opens >= r.started_at - s.span""",
        *(f"SELECT i.id, r.id FROM runs r CROSS JOIN invocations i WHERE r.id {AMONG} AND {on}" for on in _BY_ID),
        f"SELECT i.id, r.id FROM runs r CROSS JOIN runs p CROSS JOIN invocations i WHERE r.id {AMONG} AND {_UNTIMED}",
    ]
)
_FROM_OFFERS = " UNION ALL ".join(
    [
        f"""SELECT w.invocation_id, r.id FROM link_windows w CROSS JOIN runs r
            WHERE w.invocation_id {AMONG} AND {_IN_WINDOW} AND r.started_at >= w.opens - {MINUTE}""",
        *(f"SELECT i.id, r.id FROM invocations i CROSS JOIN runs r WHERE i.id {AMONG} AND {on}" for on in _BY_ID),
        f"SELECT i.id, r.id FROM invocations i CROSS JOIN runs p CROSS JOIN runs r WHERE i.id {AMONG} AND {_UNTIMED}",
    ]
)
_SIGHTINGS = f"""
    SELECT child, parent, event_index, max(named), max(echo), max(command), EXISTS (
        SELECT 1 FROM link_windows w WHERE w.run_id = s.parent AND w.event_index = s.event_index)
    FROM sightings s WHERE child {AMONG} AND EXISTS (SELECT 1 FROM runs WHERE id = s.parent)
    GROUP BY child, parent, event_index"""


def listed(ids: Iterable[object]) -> tuple[str]:
    """The parameter for AMONG."""
    return (array(ids),)


def select_children(db: sqlite3.Connection, condition: str, parameters: tuple[object, ...]) -> list[Child]:
    return [
        Child(*row[:4], _MODES[row[4]], *row[5:])  # type: ignore[call-arg]
        for row in db.execute(_CHILDREN + condition, parameters)
    ]


def children(db: sqlite3.Connection, ids: Iterable[str]) -> list[Child]:
    return select_children(db, f"r.id {AMONG}", listed(ids))


def offers(db: sqlite3.Connection, ids: Iterable[str]) -> list[Offer]:
    rows = db.execute(f"{_OFFERS} i.id {AMONG}", listed(ids))
    return [
        Offer(id_, InvocationKind(kind), *rest, _launch(launch, named))  # type: ignore[call-arg]
        for id_, kind, *rest, launch, named in rows
    ]


def _launch(packed: bytes, child_session: str) -> Launch:
    launch = _decode_launch(packed)
    return replace(launch, session_id=child_session) if child_session else launch


def pairs_of_children(db: sqlite3.Connection, runs: list[Child]) -> Iterator[Pair]:
    """Each run with every launch that was open to it, including those hidden in scripts."""
    by_id = {child.id: child for child in runs}
    rows = db.execute(_SIGHTINGS, listed(by_id)).fetchall()
    for child, parent, event_index, named, echo, command, in_sight in rows:
        if command and (not in_sight or runs_script(command)):
            yield _hidden_offer(db, by_id[child], parent, event_index), by_id[child], Sighting(bool(named), Echo(echo))
    ids = set(db.execute(_FROM_CHILDREN, listed(by_id)))
    yield from _pairs(ids, offers(db, {id_ for id_, _ in ids}), runs, rows)


def pairs_of_offers(db: sqlite3.Connection, launches: list[Offer], skipped: Container[str] = ()) -> Iterator[Pair]:
    found = db.execute(_FROM_OFFERS, listed(offer.id for offer in launches))
    ids = {(offer, child) for offer, child in found if child not in skipped}
    runs = {child for _, child in ids}
    return _pairs(ids, launches, children(db, runs), db.execute(_SIGHTINGS, listed(runs)))


def _pairs(ids: set[tuple[str, str]], launches: list[Offer], runs: list[Child], seen: Iterable[Any]) -> Iterator[Pair]:
    offer_of, child_of = {offer.id: offer for offer in launches}, {child.id: child for child in runs}
    sightings = {(child, run, call): Sighting(bool(named), Echo(echo)) for child, run, call, named, echo, *_ in seen}
    unseen = Sighting()
    for offer_id, child_id in ids:
        if offer := offer_of.get(offer_id):
            yield offer, child_of[child_id], sightings.get((child_id, offer.run_id, offer.event_index), unseen)


def _hidden_offer(db: sqlite3.Connection, child: Child, parent: str, event_index: int) -> Offer:
    provider, session_id, directory, call_id, at = db.execute(
        """SELECT r.provider, r.session_id, r.directory, o.call_id, o.started_at
           FROM sightings s JOIN outputs o USING (copy_id, event_index, offset) JOIN runs r ON r.id = s.parent
           WHERE s.child = ? AND +s.parent = ? AND +s.event_index = ?""",
        (child.id, parent, event_index),
    ).fetchone()
    id_ = stable_id(parent, event_index, child.provider)
    launch = Launch(child.provider, directory=directory, repeats=True)
    kind = InvocationKind.SHELL
    return Offer(id_, kind, parent, provider, session_id, "", call_id, event_index, at, 0, False, launch, hidden=True)


def kin_claims(db: sqlite3.Connection, child: Child) -> list[Claim]:
    """Of the run that was under way in a sub-agent's parent session; of two, if the times cannot tell."""
    if child.parent_session in ("", child.session_id) or child.inline:
        return []
    rows = db.execute(
        """SELECT id, iif(:at, started_at, 0) AS start FROM runs
           WHERE session_id = :session AND +provider = :provider AND start <= :at
           ORDER BY start DESC, number LIMIT 2""",
        {"at": child.started_by, "session": child.parent_session, "provider": child.provider},
    ).fetchall()
    return [kinship(child, id_, place) for place, (id_, start) in enumerate(rows) if start == rows[0][1]]


def claims_on(db: sqlite3.Connection, end: str) -> list[tuple[Claim, bool]]:
    """The claims on a run or of an invocation, and whether each has won."""
    rows = db.execute(
        """SELECT claim, won FROM link_claims WHERE child = :end
           UNION ALL SELECT claim, won FROM link_claims WHERE invocation = :end AND invocation != ''""",
        {"end": end},
    )
    return [(decode_claim(claim), bool(won)) for claim, won in rows]
