"""Keeps each run's tokens and cost in step with its model requests and with the prices."""

import sqlite3
from pathlib import Path

from agentbar.daemon.config import Config
from agentbar.daemon.derive import model_requests, spending
from agentbar.daemon.derive.model_requests import News
from agentbar.daemon.derive.prices import Prices
from agentbar.daemon.derive.statements import Statements, covering
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, array, save_setting, setting

REPRICED_PER_STEP = 250


class Costs:
    """New requests are added to a run's sums. Only a removal, a shared request or a new price sums a run anew."""

    def __init__(self, db: sqlite3.Connection, config: Config, state_dir: Path) -> None:
        self._db, self._own_prices, self._state_dir = db, config.prices, state_dir
        self._news = News()
        self._recount: set[str] = set()
        self.reload()

    def reload(self) -> None:
        self.prices = Prices(self._own_prices, self._state_dir)
        self._version = self.prices.version()

    @property
    def outdated(self) -> bool:
        """Whether `catch_up` has work. Asked at each step of the indexer."""
        return setting(self._db, "prices") != self._version

    def catch_up(self, changes: Changes) -> None:
        """Have the next `update` price some more runs anew."""
        version, _, after = setting(self._db, "prices").partition(" ")
        query = "SELECT id FROM runs WHERE id > ? ORDER BY id LIMIT ?"
        ids = [found for (found,) in self._db.execute(query, (after * (version == self._version), REPRICED_PER_STEP))]
        self._recount.update(ids)
        unfinished = len(ids) == REPRICED_PER_STEP
        save_setting(self._db, "prices", f"{self._version} {ids[-1]}" if unfinished else self._version)

    def prepare(self, changes: Changes) -> None:
        """Called before the runs are derived, so it may add to them."""
        self._news = model_requests.learn(self._db, changes)

    def update(self, changes: Changes) -> None:
        db, news, tally = self._db, self._news, spending.Tally(self.prices)
        recount = self._recount | news.recount | self._sharing_side_requests(changes)
        query = f"SELECT id, run_id FROM copies WHERE id {ANY_OF} AND run_id != ''"
        for copy_id, run_id in db.execute(query, (array(news.added),)):
            if run_id not in recount:
                tally.count(run_id, news.added[copy_id])
                tally.count(run_id, news.replaced.get(copy_id, ()), -1)
        sessions = changes.sessions | changes.described
        if recount:
            sessions |= covering(db, recount)
            db.execute(f"DELETE FROM spending WHERE run_id {ANY_OF}", (array(recount),))
            for run_id, requests in model_requests.of_runs(db, recount).items():
                tally.count(run_id, requests)
        changed = tally.store(db) | recount
        if changed or sessions:
            changed |= Statements(db, self.prices).settle(sessions, changed)
            spending.sum_runs(db, changed)
            for run_id, request_id in db.execute(
                f"SELECT id, request_id FROM runs WHERE id {ANY_OF}", (array(changed),)
            ):
                changes.runs.add(run_id)
                changes.requests.add(request_id)
        self._news, self._recount = News(), set()

    def unlearn(self, span: tuple[int, int], changes: Changes) -> None:
        self._recount |= model_requests.unlearn(self._db, span, changes)

    def _sharing_side_requests(self, changes: Changes) -> set[str]:
        """The runs among which a session's requests outside any run are shared out anew, and those that left it."""
        db, sessions = self._db, {session_id for _, session_id in changes.side_requests}
        if changes.sessions:
            moved = array(session_id for _, session_id in changes.sessions)
            query = f"SELECT session_id FROM copies WHERE run_id = '' AND session_id {ANY_OF}"
            sessions.update(session_id for (session_id,) in db.execute(query, (moved,)))
        if not sessions:
            return set()
        query = f"""SELECT id FROM runs WHERE session_id {ANY_OF}
            UNION SELECT run_id FROM copies WHERE run_id {ANY_OF} AND +session_id {ANY_OF}"""
        return {run_id for (run_id,) in db.execute(query, (array(sessions), array(changes.runs), array(sessions)))}
