"""Shares out the cost that an agent states for a whole session, where the tables lack one of its models.

A statement covers the session's built-in sub-agents, its side calls, which are in no log, and in a fork all that was
inherited. The logged requests take their shares, and the rest goes to the last run that it covers.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from math import inf
from typing import NamedTuple

from msgspec import msgpack

from agentbar.daemon.derive.prices import DEAREST, NANO, SEARCH_FEE, WEB_SEARCH, Basis, Prices
from agentbar.daemon.derive.spending import QUARTER_MS, model_name
from agentbar.daemon.model import Session, StatedCost
from agentbar.daemon.store.sources import copy_range
from agentbar.daemon.store.sql import ANY_OF, array
from agentbar.daemon.store.writer import gap_key

SIDE_CALLS = -1
SessionKey = tuple[str, str]

_decode_session = msgpack.Decoder(Session).decode


class _Row(NamedTuple):
    run_id: str
    quarter: int
    model: str
    priced_by: int
    price: int
    input: int
    cache_read: int
    cache_write: int
    output: int


class _Run(NamedTuple):
    id: str
    started_at: int
    last_at: int


def covering(db: sqlite3.Connection, run_ids: Collection[str]) -> set[SessionKey]:
    """The sessions whose statements these runs have a part in."""
    query = f"SELECT DISTINCT stated_by FROM spending WHERE run_id {ANY_OF} AND +stated_by IS NOT NULL"
    return {name.partition(" ")[::2] for (name,) in db.execute(query, (array(run_ids),))}


class Statements:
    """Serves one update."""

    def __init__(self, db: sqlite3.Connection, prices: Prices) -> None:
        self._db, self._prices = db, prices
        self._sessions: dict[SessionKey, tuple[int, Session] | None] = {}

    def settle(self, sessions: Collection[SessionKey], spenders: Collection[str]) -> set[str]:
        """`sessions` have changed, and `spenders` are runs whose usage has. Returns the runs to sum up again."""
        db = self._db
        due = {key for session in sessions for key in self._line(session)}
        query = f"SELECT provider, session_id, min(started_at) FROM runs WHERE id {ANY_OF} GROUP BY 1, 2"
        for provider, session_id, started_at in db.execute(query, (array(spenders),)).fetchall():
            for key in self._line((provider, session_id)):
                if key not in due and self._stated(key) and started_at < self._horizon(key):
                    due.add(key)
        names = (array(map(" ".join, due)),)
        touched = {run_id for (run_id,) in db.execute(f"SELECT run_id FROM spending WHERE stated_by {ANY_OF}", names)}
        db.execute(f"DELETE FROM spending WHERE stated_by {ANY_OF} AND priced_by = {SIDE_CALLS}", names)
        db.execute(f"UPDATE spending SET stated = NULL, stated_by = NULL WHERE stated_by {ANY_OF}", names)
        for key in sorted(filter(self._stated, due)):
            touched |= self._share_out(key)
        return touched

    def _session(self, key: SessionKey) -> tuple[int, Session] | None:
        """With the source that holds its latest run."""
        if key not in self._sessions:
            row = self._db.execute(
                """SELECT source_id, session FROM runs CROSS JOIN sessions
                ON source_id = owner_id >> 32 AND sessions.id = session_id
                WHERE +provider = ? AND session_id = ? AND +latest""",
                key,
            ).fetchone()
            self._sessions[key] = row and (row[0], _decode_session(row[1]))
        return self._sessions[key]

    def _stated(self, key: SessionKey) -> dict[str, StatedCost]:
        found = self._session(key)
        return found[1].stated_costs if found else {}

    def _line(self, key: SessionKey) -> list[SessionKey]:
        """A session, and those that it is a sub-agent of."""
        line = [key]
        while (found := self._session(line[-1])) and (parent := found[1].parent_session):
            if (key[0], parent) in line:
                break
            line.append((key[0], parent))
        return line

    def _runs(self, key: SessionKey) -> list[_Run]:
        query = "SELECT id, started_at, last_at FROM runs WHERE +provider = ? AND session_id = ? ORDER BY number"
        return [_Run(*row) for row in self._db.execute(query, key)]

    def _horizon(self, key: SessionKey) -> float:
        """When the session was resumed after its statement."""
        stated_at = max(stated.at for stated in self._stated(key).values()) or inf
        return min((run.started_at for run in self._runs(key) if run.started_at > stated_at), default=inf)

    def _family(self, key: SessionKey) -> Iterator[SessionKey]:
        """A sub-agent in a process of its own has a statement of its own."""
        query = "SELECT DISTINCT provider, session_id FROM runs WHERE +provider = ? AND parent_session = ?"
        members = [key]
        for member in members:
            children = self._db.execute(f"{query} AND parent_session != ''", member).fetchall()
            members += (child for child in children if child not in members and not self._stated(child))
            yield member

    def _share_out(self, key: SessionKey) -> set[str]:
        by_model: dict[str, list[StatedCost]] = defaultdict(list)
        for model, stated in self._stated(key).items():
            if 0 < stated.usd * NANO < DEAREST:
                by_model[model_name(model.removesuffix("[1m]"))].append(stated)
        if all(self._prices.tariff(model, parts[0].at).exact for model, parts in by_model.items()):
            return set()
        horizon = self._horizon(key)
        last = next((run for run in reversed(self._runs(key)) if run.started_at < horizon), None)
        if last is None:
            return set()
        covered = [run.id for member in self._family(key) for run in self._runs(member) if run.started_at < horizon]
        query = f"SELECT {', '.join(_Row._fields)} FROM spending WHERE run_id {ANY_OF} AND priced_by != {SIDE_CALLS}"
        rows = [_Row(*row) for row in self._db.execute(query, (array(covered),))]
        name, whole = " ".join(key), self._is_whole(key)
        self._db.execute(f"UPDATE spending SET stated_by = ? WHERE run_id {ANY_OF}", (name, array(covered)))
        logged_fees = sum(row.price for row in rows if row.model == WEB_SEARCH)
        for model, parts in by_model.items():
            fees = min(round(sum(part.searches for part in parts) * SEARCH_FEE * NANO / 1_000), logged_fees)
            logged_fees -= fees
            cost = max(round(sum(part.usd for part in parts) * NANO) - fees, 0)
            own = [row for row in rows if row.model.removesuffix("[1m]") == model]
            shares, rest = self._shares(model, cost, parts, own)
            self._db.executemany(
                "UPDATE spending SET stated = ? WHERE (run_id, quarter, model, priced_by) = (?, ?, ?, ?)",
                [(share, *row[:4]) for row, share in shares.items()],
            )
            if whole and rest > len(own):  # More than the shares lost by rounding.
                self._db.execute(
                    f"REPLACE INTO spending VALUES (?, ?, ?, {SIDE_CALLS}, 0, 0, 0, 0, 0, 0, ?, ?)",
                    (last.id, min(last.last_at, parts[0].at or last.last_at) // QUARTER_MS, model, rest, name),
                )
        return {last.id, *covered}

    def _shares(self, model: str, cost: int, parts: list[StatedCost], rows: list[_Row]) -> tuple[dict[_Row, int], int]:
        """Each row's share, and what is left. Rows may hold more than was stated, if a process died unheard."""
        tariff, logged = self._prices.tariff(model, parts[0].at), sum(row.price for row in rows)
        if tariff.exact:
            return {}, cost - logged if tariff.basis == Basis.LISTED else 0
        weight = float(logged)
        for kind in ("input", "cache_read", "cache_write", "output"):
            unlogged = sum(getattr(part.tokens, kind) for part in parts) - sum(getattr(row, kind) for row in rows)
            weight += unlogged * getattr(tariff.steps[-1], kind) * 1_000
        if weight < 1 or not any(part.tokens.input or part.tokens.output for part in parts):
            weight = logged or 1
        shares = {row: min(round(cost * row.price / weight), DEAREST) for row in rows}
        return shares, cost - sum(shares.values())

    def _is_whole(self, key: SessionKey) -> bool:
        """False if part of what it states belongs to another session, as in a fork, or to a forgotten run."""
        found = self._session(key)
        return (
            found is not None
            and not self._db.execute(
                """SELECT 1 FROM copies CROSS JOIN runs ON runs.id = run_id
            WHERE copies.id BETWEEN ?1 AND ?2 AND +copies.session_id = ?3 AND +runs.session_id != ?3
            UNION ALL SELECT 1 FROM forgotten WHERE run_id = ?4""",
                (*copy_range(found[0]), key[1], gap_key(*key)),
            ).fetchone()
        )
