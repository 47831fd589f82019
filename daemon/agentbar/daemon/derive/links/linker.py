"""Keeps `edges` right as rows change, touching only what the changes can affect.

Each stage is a function of the one before: rows -> sightings in output -> claims -> matching -> edges.
"""

import sqlite3
from functools import partial
from itertools import chain, starmap
from zlib import crc32

from msgspec import msgpack

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links.edges import publish
from agentbar.daemon.derive.links.outputs import OutputSearch
from agentbar.daemon.derive.links.rows import AMONG, SPANS, listed
from agentbar.daemon.derive.links.rules.evidence import last_start, weigh
from agentbar.daemon.derive.links.rules.facts import MINUTE, Child, Claim, Offer
from agentbar.daemon.derive.links.rules.match import Board
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.texts import Texts

_UNLIST = "DELETE FROM invocations WHERE copy_id BETWEEN ? AND ? AND call_number = 0 RETURNING id"


class Linker:
    def __init__(self, db: sqlite3.Connection, texts: Texts, detector: Detector | None = None) -> None:
        self._db = db
        self._search = OutputSearch(db, texts)

    def relink(self, changes: Changes) -> set[str]:
        """Call inside the transaction that made the changes. Returns the runs whose edge changed."""
        return _Pass(self._db, self._search).run(changes)


class _Pass:
    def __init__(self, db: sqlite3.Connection, search: OutputSearch) -> None:
        self._db = db
        self._search = search
        self._stale_runs: set[str] = set()  # Their claims must be weighed again.
        self._stale_offers: set[str] = set()
        self._unsettled: set[str] = set()  # Runs whose claims turned out to differ.
        self._unsettled_offers: set[str] = set()

    def run(self, changes: Changes) -> set[str]:
        self._stale_offers |= changes.invocations
        self._stale_runs |= changes.unsighted
        for copies in changes.removed_copies:
            self._stale_offers |= self._ids(_UNLIST, copies)
        changed = self._notice_runs(changes.runs)
        offers = self._notice_offers()
        if changed:
            self._search.seek(changed)
        if changes.outputs:
            self._stale_runs |= self._search.scan(changes.outputs, skipped={child.id for child in changed})
        self._reweigh(changed, offers)
        return self._settle() if self._unsettled else set()

    def _ids(self, query: str, parameters: tuple[object, ...]) -> set[str]:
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
        parents = listed(removed | {run.id for run in moved})
        self._stale_offers |= self._ids(f"SELECT invocation_id FROM link_windows WHERE run_id {AMONG}", parents)
        self._stale_runs |= self._ids(f"SELECT child FROM link_claims WHERE parent {AMONG}", parents)
        self._stale_runs |= self._ids(f"SELECT child FROM sightings WHERE parent {AMONG}", parents)
        earliest = {run.session_id: run.started_at for run in sorted(moved, key=lambda run: -run.started_at)}
        subagents = self._db.execute(
            f"SELECT id, parent_session, started_at FROM runs WHERE parent_session {AMONG} AND parent_session != ''",
            listed(earliest),
        )
        self._stale_runs |= {id_ for id_, session, start in subagents if not 0 < start < earliest[session] - MINUTE}
        if removed:
            self._stale_runs |= removed
            self._db.execute(f"DELETE FROM link_runs WHERE run_id {AMONG}", listed(removed))

    def _notice_offers(self) -> list[Offer]:
        if not self._stale_offers:
            return []
        offers = link_rows.offers(self._db, self._stale_offers)
        gone = f"DELETE FROM link_windows WHERE invocation_id {AMONG} RETURNING run_id, event_index"
        before = set(map(tuple, self._db.execute(gone, listed(self._stale_offers))))
        self._db.executemany("INSERT INTO link_windows VALUES (?, ?, ?, ?, ?, ?, ?)", map(_window, offers))
        # The invocation of a script goes with its copy, though another copy may show the same.
        vanished = self._stale_offers - {offer.id for offer in offers}
        query = f"SELECT child FROM link_claims WHERE invocation {AMONG} AND invocation != ''"
        orphans = self._ids(query, listed(vanished))
        self._stale_runs |= orphans
        self._unsettled |= orphans
        # A call that shows a launch seldom hides one, so gaining or losing one changes what its output means.
        for call in before ^ {(offer.run_id, offer.event_index) for offer in offers}:
            self._stale_runs |= self._ids("SELECT child FROM sightings WHERE parent = ? AND event_index = ?", call)
        return offers

    def _reweigh(self, changed: list[Child], offers: list[Offer]) -> None:
        others = self._stale_runs - {child.id for child in changed}
        children = changed + (link_rows.children(self._db, others) if others else [])
        runs = others | {child.id for child in changed}
        if not runs and not self._stale_offers:
            return
        pairs = chain(
            link_rows.pairs_of_children(self._db, children), link_rows.pairs_of_offers(self._db, offers, skipped=runs)
        )
        claims = {verdict for verdict in starmap(weigh, pairs) if isinstance(verdict, Claim)}
        claims.update(claim for child in children for claim in link_rows.kin_claims(self._db, child))
        rows = self._db.execute(
            f"""SELECT claim FROM link_claims WHERE child {AMONG}
                UNION ALL SELECT claim FROM link_claims WHERE invocation {AMONG} AND invocation != ''""",
            listed(runs | self._stale_offers),
        )
        self._replace({link_rows.decode_claim(claim) for (claim,) in rows}, claims)

    def _replace(self, old: set[Claim], new: set[Claim]) -> None:
        self._db.executemany(
            "DELETE FROM link_claims WHERE child = ? AND invocation = ? AND parent = ?",
            [(claim.child, claim.invocation, claim.parent) for claim in old - new],
        )
        self._db.executemany(
            "INSERT INTO link_claims (child, invocation, parent, claim) VALUES (?, ?, ?, ?)",
            [(claim.child, claim.invocation, claim.parent, msgpack.encode(claim)) for claim in new - old],
        )
        for claim in old ^ new:
            self._unsettled.add(claim.child)
            self._unsettled_offers.update(claim.ends[1:])

    def _settle(self) -> set[str]:
        # Whether output was relayed through a run depends on the claims on that run.
        below = self._ids(f"SELECT child FROM link_claims WHERE parent {AMONG}", listed(self._unsettled))
        board = Board(partial(link_rows.claims_on, self._db))
        affected = board.settle(self._unsettled | below | self._unsettled_offers)
        bereft = self._ids(f"SELECT child_run_id FROM edges WHERE child_run_id {AMONG}", listed(affected))
        return publish(self._db, board, board.concerned(affected) | bereft)


def _digests(run: Child) -> tuple[int, int]:
    as_parent = (run.session_id, run.parent_session, run.started_at, run.directory)
    return crc32(msgpack.encode(as_parent)), crc32(msgpack.encode(run))


def _window(offer: Offer) -> tuple[object, ...]:
    closes = last_start(offer) if offer.at else -1
    span = next(span for span in SPANS if closes - offer.at <= span)
    return offer.id, offer.run_id, offer.event_index, offer.launch.target, span, offer.at, closes
