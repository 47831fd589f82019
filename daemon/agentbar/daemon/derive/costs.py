"""Sums each run's tokens and cost, counting every model request once."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from math import fsum, inf
from pathlib import Path

from agentbar.daemon.agents.batch import Usage
from agentbar.daemon.config import Config
from agentbar.daemon.derive import model_requests
from agentbar.daemon.derive.prices import Prices
from agentbar.daemon.store import usage
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, SENIORITY, array, save_setting, setting

UNKNOWN_MODEL = "unknown model"
REPRICED_PER_STEP = 500


class Costs:
    def __init__(self, db: sqlite3.Connection, config: Config, state_dir: Path) -> None:
        self._db = db
        self._prices = Prices(config.prices)
        self._version = self._prices.version()
        self._repriced_to: str | None = None if setting(db, "prices") == self._version else ""

    @property
    def outdated(self) -> bool:
        """Whether `catch_up` has work. Asked at each step of the indexer."""
        return self._repriced_to is not None

    def catch_up(self, changes: Changes) -> None:
        """Price some more runs anew."""
        query = "SELECT id, request_id FROM runs WHERE id > ? ORDER BY id LIMIT ?"
        runs = dict(self._db.execute(query, (self._repriced_to, REPRICED_PER_STEP)))
        last = max(runs) if len(runs) == REPRICED_PER_STEP else None
        price_runs(self._db, runs, self._prices)
        changes.requests.update(runs.values())
        save_setting(self._db, "prices", "" if last else self._version)
        self._repriced_to = last

    def prepare(self, changes: Changes) -> None:
        """Called before the runs are derived, so it may add to them."""
        model_requests.learn(self._db, changes)

    def update(self, changes: Changes) -> None:
        price_runs(self._db, changes.runs, self._prices)

    def unlearn(self, span: tuple[int, int], changes: Changes) -> None:
        model_requests.unlearn(self._db, span, changes)


def price_runs(db: sqlite3.Connection, run_ids: Collection[str], prices: Prices) -> None:
    ids = (array(run_ids),)
    own = db.execute(f"SELECT run_id, id FROM copies WHERE run_id {ANY_OF}", ids).fetchall()
    # A session's requests outside any run go to the run that was its latest at the time.
    side = db.execute(
        f"""SELECT runs.id, copies.id, iif(number, runs.started_at, 0), (SELECT min(+started_at) FROM runs AS later
            WHERE later.session_id = runs.session_id AND later.number = runs.number + 1)
        FROM runs CROSS JOIN copies ON copies.run_id = '' AND copies.session_id = runs.session_id
        WHERE runs.id {ANY_OF}""",
        ids,
    ).fetchall()
    counted = _counted(db, {row[1] for row in (*own, *side)})
    spent: dict[str, list[Usage]] = defaultdict(list)
    for run_id, copy_id in own:
        spent[run_id] += counted[copy_id].values()
    for run_id, copy_id, start, end in side:
        spent[run_id] += (request for request in counted[copy_id].values() if start <= request.at < (end or inf))
    db.executemany(
        "UPDATE runs SET input = ?, cache_read = ?, cache_write = ?, output = ?, cost = ?, unpriced = ? WHERE id = ?",
        [(*_sum(requests, prices), run_id) for run_id, requests in spent.items()],
    )


def _counted(db: sqlite3.Connection, copy_ids: set[int]) -> dict[int, usage.Requests]:
    """A shared request belongs to the senior source, with the counts of the copy that saw the most output."""
    claims = db.execute(
        f"""SELECT key, copy_id FROM shared_usage JOIN sources ON sources.id = copy_id >> 32
        WHERE key IN (SELECT key FROM shared_usage WHERE copy_id {ANY_OF}) ORDER BY key, {SENIORITY}, copy_id""",
        (array(copy_ids),),
    ).fetchall()
    requests = usage.load(db, copy_ids | {copy_id for _, copy_id in claims})
    for key, holders in groupby(claims, lambda claim: claim[0]):
        versions = [(requests[copy_id].pop(key), copy_id) for _, copy_id in holders]
        versions.sort(key=lambda version: version[0].secondhand)
        requests[versions[0][1]][key] = usage.fullest(version for version, _ in versions)
    return requests


def _sum(requests: list[Usage], prices: Prices) -> tuple[object, ...]:
    if not requests:
        return None, None, None, None, None, ""
    uncached = read = write = output = 0
    costs, unpriced = [], set()
    for r in requests:
        uncached += r.uncached
        read += r.cache_read
        write += r.cache_write
        output += r.output
        cost = prices.cost(r.model, r.at, r.uncached, r.cache_read, r.cache_write, r.cache_write_1h, r.output)
        if cost is None:
            unpriced.add(" ".join(r.model.split()) or UNKNOWN_MODEL)
        else:
            costs.append(cost)
    return uncached, read, write, output, fsum(costs) if costs else None, "\n".join(sorted(unpriced))
