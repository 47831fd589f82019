"""The one writer of the index. Each `step` is one short transaction."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import filterfalse

from sqlite_utils import Database

from agentbar.daemon.agents.descriptor import DocumentReader
from agentbar.daemon.derive.costs import price_runs
from agentbar.daemon.derive.links.linker import Linker
from agentbar.daemon.derive.prices import Prices
from agentbar.daemon.derive.requests import regroup
from agentbar.daemon.derive.runs import derive_runs
from agentbar.daemon.ingest.backlog import Backlog, Job
from agentbar.daemon.ingest.discovery import Discovery
from agentbar.daemon.ingest.reading import LogReader, Work
from agentbar.daemon.runtime import Runtime
from agentbar.daemon.sources.watch import Watcher
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.database import is_corruption
from agentbar.daemon.store.forget import forget_runs
from agentbar.daemon.store.sources import Sources, Trouble
from agentbar.daemon.store.texts import Texts
from agentbar.daemon.store.writer import Writer

log = logging.getLogger(__name__)

STEP_SECONDS = 0.03
LONGEST_STEP_SECONDS = 0.3
CLOSING_SECONDS = 0.08
DOCUMENT_REST = (20, 1.5)  # A document rests for this many times the cost of reading it, up to these seconds.
REPRICED_PER_STEP = 500
LARGE_BACKLOG_BYTES = 50 << 20


class StorageError(Exception):
    """The index cannot be written, as on a full disk. Nothing is lost: the step is made again."""


class Indexer:
    def __init__(self, database: Database, runtime: Runtime, wake: Callable[[], None] = lambda: None) -> None:
        self._database = database
        self.db = db = database.conn
        self.work = Work()
        self.backlog = Backlog()
        self._sources = Sources(db)
        self._writer = Writer(db)
        self._texts = Texts(db, runtime.catalog, runtime.detector)
        self._linker = Linker(db, self._texts)
        self._reader = LogReader(self._sources, self._writer, runtime.detector, runtime.launchers_id, self.work)
        self._prices = Prices(runtime.config.prices)
        self._price_version = self._prices.version()
        stored = db.execute("SELECT value FROM settings WHERE name = 'prices'").fetchone()
        self._repriced_to: str | None = None if stored == (self._price_version,) else ""
        self._changed_requests: set[str] = set()
        self._step_seconds = STEP_SECONDS
        self._wal_must_go = False
        self._strays = self._sources.outside([root.path for root in runtime.catalog.roots])
        self.watcher = Watcher(runtime.catalog.folders_to_watch(), runtime.config.index.watch, wake)
        self.discovery = Discovery(runtime.catalog, self._sources, self._reader, self.backlog, self.watcher, self.work)

    def close(self) -> None:
        self.watcher.close()
        self._database.close()

    @property
    def indexing(self) -> bool:
        """Whether answers may be incomplete."""
        return bool(self.backlog) or not self.discovery.finished_sweeps or self.repricing

    @property
    def repricing(self) -> bool:
        return self._repriced_to is not None

    def next_due(self) -> float:
        """The monotonic time at which `step` has work, if no hint comes first."""
        return 0 if self.indexing else min(self.discovery.next_due(), self.backlog.next_due())

    def take_changed_requests(self) -> set[str]:
        changed, self._changed_requests = self._changed_requests, set()
        return changed

    def sync(self) -> None:
        """Step until everything now on disk is indexed, for a caller with no engine."""
        sweep = self.discovery.ask_for_sweep()
        while self.indexing or self.discovery.finished_sweeps < sweep:
            self.step()

    def step(self, disturbed: Callable[[], bool] = lambda: False) -> None:
        """`disturbed` is asked between turns, and says that something waits for this step's end."""
        if self._strays:  # No sweep reaches them, but they may have gone with a home that was moved.
            with self._transaction():
                for path in filterfalse(os.path.exists, self._strays):
                    self._reader.lose(path)
            self._strays = []
        if self.discovery.look(time.monotonic() + STEP_SECONDS):
            self._step_seconds = STEP_SECONDS
        if self.backlog.first():
            self._read_backlog(disturbed)
            self._wal_must_go |= not self.backlog and self.backlog.bytes_done > LARGE_BACKLOG_BYTES
        self._empty_wal()
        if self._repriced_to is not None:
            self._reprice(self._repriced_to)

    def forget(self, run_ids: list[str]) -> None:
        with self._transaction():
            forget_runs(self.db, self._sources, self._writer, run_ids)
        self._wal_must_go = True  # It holds their text too.
        self._empty_wal()

    def _empty_wal(self) -> None:
        """A reader can prevent it, so each step tries again."""
        if self._wal_must_go:
            self._wal_must_go = bool(self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])

    def _read_backlog(self, disturbed: Callable[[], bool]) -> None:
        jobs: list[Job] = []
        try:
            with self._transaction():
                deadline = time.monotonic() + self._step_seconds
                while (job := self.backlog.first()) and not (jobs and (job.alone or jobs[0].alone)):
                    if job not in jobs[-1:]:
                        jobs.append(job)
                    self._take_turn(job)
                    if disturbed() or time.monotonic() > deadline:
                        break
                read_until = time.monotonic()
            self._pace(filled=read_until > deadline, closing=time.monotonic() - read_until)
        except Exception as error:
            for job in jobs:
                self.backlog.restart(job)
            if isinstance(error, StorageError) or is_corruption(error):
                raise
            self._isolate(jobs, error)

    def _pace(self, filled: bool, closing: float) -> None:
        """A commit costs much the same at any size, so steps grow for as long as they close quickly."""
        factor = 1.5 if filled and closing < CLOSING_SECONDS else 0.75
        self._step_seconds = min(max(factor * self._step_seconds, STEP_SECONDS), LONGEST_STEP_SECONDS)

    def _isolate(self, jobs: list[Job], error: Exception) -> None:
        """Find the one file that we fail on, so that it cannot stop the rest."""
        if jobs[0].alone:
            failed = jobs[0].log
            log.error("Indexing %r failed", failed.path, exc_info=error)
            with self._transaction():
                self._reader.give_up(failed, failed.stamp()[0], Trouble.FAILED, type(error).__name__)
            self.backlog.discard(failed)
        for job in jobs:
            job.alone = True

    def _take_turn(self, job: Job) -> None:
        job.turns = job.turns or self._reader.read(job.log)
        started = time.monotonic()
        try:
            self.backlog.advance(job, next(job.turns))
        except StopIteration as end:
            self.backlog.discard(job.log)
            self.backlog.note_outcome(job.log, retry=end.value)
            if isinstance(job.log.kind.reader, DocumentReader):
                self.discovery.rest(job.log, min(DOCUMENT_REST[0] * (time.monotonic() - started), DOCUMENT_REST[1]))
            if job.again:
                self.backlog.add(job.log, 0, job.modified, job.again)

    def _reprice(self, after: str) -> None:
        query = "SELECT id, request_id FROM runs WHERE id > ? ORDER BY id LIMIT ?"
        runs = dict(self.db.execute(query, (after, REPRICED_PER_STEP)))
        last = max(runs) if len(runs) == REPRICED_PER_STEP else None
        with self._transaction():
            price_runs(self.db, runs, self._prices)
            self._writer.changes.requests.update(runs.values())
            self.db.execute("REPLACE INTO settings VALUES ('prices', ?)", ("" if last else self._price_version,))
        self._repriced_to = last

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Rows, offsets and all that derives from them commit together."""
        changes = self._writer.changes = Changes()
        try:
            with self._database.atomic():
                yield
                derive_runs(self.db, changes)
                price_runs(self.db, changes.runs, self._prices)
                regroup(self.db, self._linker.relink(changes), changes)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_ERROR:
                raise
            raise StorageError(str(error)) from error
        finally:
            self._texts.close()
        self.work.rows_written = self.db.total_changes
        self._changed_requests |= changes.requests
