"""Keeps `edges` right as rows change, touching only what the changes can affect.

Each stage is a function of the one before: rows -> sightings in output -> claims -> matching -> edges.
A launch is weighed against one run at a time, and a script against all the runs around it.
"""

import sqlite3
from itertools import chain, starmap
from typing import Any
from zlib import crc32

from msgspec import msgpack

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links import scenes, windows
from agentbar.daemon.derive.links.edges import list_scripts, publish
from agentbar.daemon.derive.links.outputs import OutputSearch
from agentbar.daemon.derive.links.rows import AMONG, CallKey, listed
from agentbar.daemon.derive.links.rules.evidence import weigh
from agentbar.daemon.derive.links.rules.facts import MINUTE, Child, Claim
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.texts import Texts

_UNLIST = "DELETE FROM invocations WHERE copy_id BETWEEN ? AND ? AND call_number = 0 RETURNING run_id, event_index"


class Linker:
    def __init__(self, db: sqlite3.Connection, texts: Texts, detector: Detector) -> None:
        self._db = db
        self._search = OutputSearch(db, texts, detector)

    def relink(self, changes: Changes) -> set[str]:
        """Call inside the transaction that made the changes. Returns the runs whose edge changed."""
        return _Pass(self._db, self._search).run(changes)


class _Pass:
    def __init__(self, db: sqlite3.Connection, search: OutputSearch) -> None:
        self._db = db
        self._search = search
        self._stale_runs: set[str] = set()  # Their claims must be weighed again.
        self._stale_offers: set[str] = set()
        self._stale_scripts: set[CallKey] = set()
        self._unsettled: set[str] = set()  # Runs whose claims turned out to differ.
        self._unsettled_offers: set[str] = set()

    def run(self, changes: Changes) -> set[str]:
        self._stale_offers |= changes.invocations
        self._stale_runs |= changes.unsighted
        for copies in changes.removed_copies:
            self._stale_scripts.update(self._db.execute(_UNLIST, copies))
        changed = self._notice_runs(changes.runs)
        changed_ids = {child.id for child in changed}
        if self._stale_offers:
            self._notice_offers()
        if changed:
            self._search.seek(changed)
        if changes.outputs:
            shown, calls = self._search.scan(changes.outputs, skipped=changed_ids)
            self._stale_runs |= shown
            self._stale_scripts |= calls
        if changed or self._stale_runs or self._stale_offers:
            self._stale_scripts |= scenes.calls_around(self._db, changed_ids | self._stale_runs)
            self._reweigh(changed)
        if self._stale_scripts:
            self._reweigh_scripts()
        relinked = self._settle() if self._unsettled else set()
        list_scripts(self._db, self._stale_scripts)
        return relinked

    def _ids(self, query: str, parameters: tuple[Any, ...]) -> set[str]:
        return {id_ for (id_,) in self._db.execute(query, parameters)}

    def _notice_runs(self, ids: set[str]) -> list[Child]:
        """The runs that are new, or differ in something that linking depends on."""
        rows = self._db.execute(f"SELECT run_id, as_parent, as_child FROM link_runs WHERE run_id {AMONG}", listed(ids))
        known = {id_: (as_parent, as_child) for id_, as_parent, as_child in rows}
        changed, moved, digests = [], [], []
        for child in link_rows.children(self._db, ids):
            old, new = known.pop(child.id, None), _digests(child)
            if old != new:
                changed.append(child)
                digests.append((child.id, *new))
            if old is None or old[0] != new[0]:
                moved.append(child)
        self._db.executemany("REPLACE INTO link_runs VALUES (?, ?, ?)", digests)
        if known or moved:
            self._notice_parents(moved, removed=set(known))
        return changed

    def _notice_parents(self, moved: list[Child], removed: set[str]) -> None:
        """Runs that are new, gone or in another session change what they can have started."""
        parents = listed(parent_ids := removed | {run.id for run in moved})
        self._stale_offers |= self._ids(f"SELECT invocation_id FROM link_windows WHERE run_id {AMONG}", parents)
        self._stale_runs |= self._ids(f"SELECT child FROM link_claims WHERE parent {AMONG}", parents)
        self._stale_runs |= self._ids(f"SELECT child FROM ancestry WHERE parent {AMONG}", parents)
        self._stale_scripts |= scenes.calls_of(self._db, parent_ids)
        earliest = {run.session_id: run.started_at for run in sorted(moved, key=lambda run: -run.started_at)}
        subagents = self._db.execute(
            f"SELECT id, parent_session, started_at FROM runs WHERE parent_session {AMONG} AND parent_session != ''",
            listed(earliest),
        )
        self._stale_runs |= {id_ for id_, session, start in subagents if not 0 < start < earliest[session] - MINUTE}
        if removed:
            self._stale_runs |= removed
            self._db.execute(f"DELETE FROM link_runs WHERE run_id {AMONG}", listed(removed))

    def _notice_offers(self) -> None:
        moved, calls = windows.update(self._db, self._stale_offers)
        self._stale_offers |= moved
        for call in calls:  # What an output means depends on the launches of its call.
            query = "SELECT child FROM sightings WHERE parent = ?1 AND event_index = ?2"
            self._stale_runs |= self._ids(f"{query} UNION {query.replace('sightings', 'ancestry')}", call)

    def _reweigh(self, changed: list[Child]) -> None:
        db, others = self._db, self._stale_runs - {child.id for child in changed}
        children = changed + (link_rows.children(db, others) if others else [])
        runs = others | {child.id for child in changed}
        offers = link_rows.offers(db, self._stale_offers) if self._stale_offers else []
        pairs = chain(link_rows.pairs_of_children(db, children), link_rows.pairs_of_offers(db, offers, skipped=runs))
        claims = {verdict for verdict in starmap(weigh, pairs) if isinstance(verdict, Claim)}
        claims.update(claim for child in children for claim in link_rows.callless_claims(db, child))
        rows = db.execute(
            f"""SELECT claim FROM link_claims WHERE child {AMONG} AND script IS NULL
                UNION ALL SELECT claim FROM link_claims WHERE invocation {AMONG} AND invocation != ''""",
            listed(runs | self._stale_offers),
        )
        self._replace({link_rows.decode_claim(claim) for (claim,) in rows}, claims)

    def _reweigh_scripts(self) -> None:
        claims = scenes.reweigh(self._db, self._stale_scripts)
        query = "SELECT claim FROM link_claims WHERE parent = ? AND script = ?"
        old = {link_rows.decode_claim(claim) for call in claims for (claim,) in self._db.execute(query, call)}
        self._replace(old, set(chain.from_iterable(claims.values())))

    def _replace(self, old: set[Claim], new: set[Claim]) -> None:
        db = self._db
        loops = {claim.invocation for claim in old ^ new if claim.theme}
        themes = {loop: link_rows.theme_of(db, loop) for loop in loops}
        db.executemany(
            "DELETE FROM link_claims WHERE child = ? AND invocation = ? AND parent = ?",
            [(claim.child, claim.invocation, claim.parent) for claim in old - new],
        )
        db.executemany("INSERT INTO link_claims VALUES (?, ?, ?, ?, ?, ?, 0, ?)", map(_claim_row, new - old))
        for claim in old ^ new:
            self._unsettled.add(claim.child)
            self._unsettled_offers.update(claim.ends[1:])
        for loop in loops:
            if link_rows.theme_of(db, loop) != themes[loop]:
                query = "SELECT child FROM link_claims WHERE invocation = ? AND invocation != ''"
                self._unsettled |= self._ids(query, (loop,))

    def _settle(self) -> set[str]:
        # Whether output was relayed through a run depends on the claims on that run.
        below = self._ids(f"SELECT child FROM link_claims WHERE parent {AMONG}", listed(self._unsettled))
        board = link_rows.board(self._db)
        affected = board.settle(self._unsettled | below | self._unsettled_offers)
        bereft = self._ids(f"SELECT child_run_id FROM edges WHERE child_run_id {AMONG}", listed(affected))
        return publish(self._db, board, board.concerned(affected) | bereft, self._stale_scripts)


def _claim_row(claim: Claim) -> tuple[object, ...]:
    script = claim.event_index if claim.hidden else None
    return claim.child, claim.invocation, claim.parent, script, claim.child_at, claim.theme, msgpack.encode(claim)


def _digests(run: Child) -> tuple[int, int]:
    as_parent = (run.session_id, run.parent_session, run.started_at, run.directory)
    return crc32(msgpack.encode(as_parent)), crc32(msgpack.encode(run))
