"""Reads an event's whole text back from its log, since the index keeps only a preview."""

import os
import sqlite3
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from agentbar.daemon.agents.catalog import Catalog
from agentbar.daemon.agents.descriptor import DocumentReader, NotNowError
from agentbar.daemon.agents.lines import Tally, feed_lines
from agentbar.daemon.agents.recorder import Quote, Quoter
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.model import EventKind
from agentbar.daemon.sources.tail import Tailer


class Texts:
    """It keeps the last file open and the last record parsed, until `close`."""

    def __init__(self, db: sqlite3.Connection, catalog: Catalog, detector: Detector) -> None:
        self._db, self._catalog, self._detector = db, catalog, detector
        self._source_id = 0
        self._tailer: Tailer | None = None
        self._quotes: dict[int, list[Quote]] = {}

    def close(self) -> None:
        if self._tailer:
            self._tailer.close()
        self._source_id, self._tailer, self._quotes = 0, None, {}

    def read(
        self, copy_id: int, offset: int, kind: EventKind, length: int | None, call_id: str = "", preview: str = ""
    ) -> str | None:
        """None if the log is gone, or no longer holds this text there."""
        if copy_id >> 32 != self._source_id:
            self.close()
        if offset not in self._quotes:
            with suppress(OSError, NotNowError):
                self._parse(copy_id >> 32, offset)
        fitting = [
            quote
            for quote in self._quotes.get(offset, ())
            if quote.kind is kind and length in (None, len(quote.text)) and quote.text.startswith(preview)
        ]
        return max(fitting, key=lambda quote: quote.call_id == call_id).text if fitting else None

    def _parse(self, source_id: int, offset: int) -> None:
        row = self._db.execute(
            "SELECT folder, file, unit, context FROM sources WHERE id = ? AND NOT missing", (source_id,)
        ).fetchone()
        log = self._catalog.log_at(os.fsdecode(os.path.join(*row[:2]))) if row else None
        if log is None:
            return
        out, reader, path = Quoter(log.root.provider.name, self._detector), log.kind.reader, Path(log.path)
        if isinstance(reader, DocumentReader):
            reader.read(path, row[2], row[3], out)
        else:
            self._tailer = self._tailer or Tailer(log.path)
            feed_lines(reader.start(path, row[3], out), [(offset, self._tailer.line_at(offset))], out, Tally())
        self._source_id, self._quotes = source_id, defaultdict(list)
        for quote in out.quotes:
            self._quotes[quote.offset].append(quote)
