"""Brings one file's rows up to date, a turn at a time."""

import errno
import logging
from collections.abc import Generator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import json, msgpack

from agentbar.daemon.agents.batch import Memory
from agentbar.daemon.agents.catalog import Log
from agentbar.daemon.agents.descriptor import Agent, DocumentReader, LineParser, NotNowError
from agentbar.daemon.agents.lines import Tally, feed_lines
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.sources.files import TooLargeError
from agentbar.daemon.sources.tail import Position, Tailer
from agentbar.daemon.store.sources import Source, Sources, Trouble, displayable
from agentbar.daemon.store.writer import Writer

logger = logging.getLogger(__name__)

RECORDER_VERSION = 1  # Raise it when the recorder or launch detection would read the same files differently.
TURN_BYTES = 1 << 20
PASSING_TROUBLES = (Trouble.BUSY, Trouble.UNREADABLE)
_LASTING_ERRORS = (errno.EFBIG, errno.EINVAL, errno.ELOOP)

Turns = Generator[int, None, bool]
"""Yields the bytes read in each turn, and returns whether to try again later.

The rows are whole at each yield, so a commit may fall there.
"""


@dataclass
class Work:
    bytes_read: int = 0
    lines_read: int = 0
    sweeps: int = 0
    rows_written: int = 0


class LogReader:
    def __init__(self, sources: Sources, writer: Writer, detector: Detector, launchers_id: str, work: Work) -> None:
        self._sources, self._writer, self._detector, self._work = sources, writer, detector, work
        self._launchers_id = launchers_id

    def version(self, provider: Agent) -> str:
        """Rows from another version are read again, as far as their files still exist."""
        return f"{provider.version}.{RECORDER_VERSION}.{self._launchers_id}"

    def read(self, log: Log) -> Turns:
        stamp, _, _ = log.stamp()
        if not stamp:
            self.lose(log.path)
            return False
        source = self._sources.file(log.path) or self._add(log)
        current = (source.stamp, source.version) == (stamp, self.version(log.root.provider))
        if current and not source.missing and source.problem not in PASSING_TROUBLES:
            return False
        reader = log.kind.reader
        try:
            if isinstance(reader, DocumentReader):
                yield from self._read_documents(log, reader, source, stamp)
            else:
                yield from self._read_lines(log, reader, source, stamp)
        except (NotNowError, OSError) as error:
            self.give_up(log, stamp, *_diagnose(error))
            return not (isinstance(error, OSError) and error.errno in _LASTING_ERRORS)
        self._drop_superseded(source.name)
        return False

    def lose(self, path: str) -> None:
        if file := self._sources.file(path):
            for row in (*self._sources.units(path).values(), file):
                self._mark_missing(row)

    def give_up(self, log: Log, stamp: str, trouble: Trouble, detail: str) -> None:
        """Remember a failure, so that the file costs nothing more until it changes."""
        source = self._sources.file(log.path) or self._add(log)
        version = self.version(log.root.provider)
        if source.version != version:
            self._sources.drop_bookmark(source.id)
        source.stamp, source.version, source.problem, source.missing = stamp, version, trouble, False
        self._sources.save(source, detail=detail)

    def _read_lines(self, log: Log, kind: type[LineParser], source: Source, stamp: str) -> Generator[int, None, None]:
        provider, path = log.root.provider, Path(log.path)
        context = log.kind.context(path) if log.kind.context else ""
        with Tailer(log.path) as tailer:
            same_reader = (source.version, source.context) == (self.version(provider), context)
            resumed = self._resume(source, tailer, kind) if same_reader else None
            if resumed is None:
                source = self._start_over(log, source)
                out = Recorder(provider.name, self._detector)
                parser = kind.start(path, context, out)
            else:
                memory, parser = resumed
                out = Recorder(provider.name, self._detector, memory)
            self._revive(source, self.version(provider), context)
            while True:
                offset, tally = tailer.offset, source.tally
                lines = tally.known + tally.unknown + tally.skipped
                feed_lines(parser, tailer.lines(TURN_BYTES), out, tally)
                tally.skipped += tailer.overlong_lines
                tailer.overlong_lines = 0
                self._work.lines_read += tally.known + tally.unknown + tally.skipped - lines
                self._work.bytes_read += tailer.offset - offset
                source.stamp = stamp if tailer.at_end else ""
                self._sources.save(source, out.memory.born)
                self._writer.store(provider.name, source.id, out.batch, out.memory)
                position, remembered = msgpack.encode(tailer.position()), msgpack.encode(out.memory)
                self._sources.save_bookmark(source.id, position, remembered, json.encode(parser))
                if tailer.at_end:
                    return
                yield tailer.offset - offset
                out = Recorder(provider.name, self._detector, out.memory)

    def _resume(self, source: Source, tailer: Tailer, kind: type[LineParser]) -> tuple[Memory, LineParser] | None:
        bookmark = self._sources.bookmark(source.id)
        if bookmark is None:
            return None
        try:
            position = msgpack.decode(bookmark[0], type=Position)
            saved = msgpack.decode(bookmark[1], type=Memory), json.decode(bookmark[2], type=kind)
        except msgspec.DecodeError:
            return None
        return saved if tailer.resume(position) else None

    def _read_documents(self, log: Log, reader: DocumentReader, file: Source, stamp: str) -> Generator[int, None, None]:
        path, version = Path(log.path), self.version(log.root.provider)
        context = log.kind.context(path) if log.kind.context else ""
        units = reader.units(path)
        if units is None:
            self._read_document(log, reader, file, context, stamp)
            self._work.bytes_read += log.stamp()[1]
            return
        # Most writes to a database touch no chat. Its own row remembers the whole list, so those cost one query.
        listing = blake2b(msgpack.encode((context, units)), digest_size=8).hexdigest()
        if file.missing or file.problem or (file.version, file.context) != (version, listing):
            file.context = ""
            self._sources.save(file)
            known = self._sources.units(log.path)
            for unit, unit_stamp in units.items():
                row = known.pop(unit, None) or self._sources.add(log, displayable(unit), unit)
                if row.missing or (row.stamp, row.version, row.context) != (unit_stamp, version, context):
                    self._read_unit(log, reader, row, context, unit_stamp)
                    yield 0
            for row in known.values():
                self._mark_missing(row)
        self._revive(file, version, listing)
        file.stamp, file.tally = stamp, Tally(known=1)
        self._sources.save(file)

    def _read_unit(self, log: Log, reader: DocumentReader, row: Source, context: str, stamp: str) -> None:
        """One damaged chat does not stop the others, but a busy database stops the pass."""
        try:
            self._read_document(log, reader, row, context, stamp)
        except OSError as error:
            trouble, detail = _diagnose(error)
            if trouble is Trouble.BUSY:
                raise
            self._revive(row, self.version(log.root.provider), context)
            row.stamp, row.problem = stamp, trouble
            self._sources.save(row, detail=detail)
        self._drop_superseded(row.name)

    def _read_document(self, log: Log, reader: DocumentReader, source: Source, context: str, stamp: str) -> None:
        provider = log.root.provider
        out = Recorder(provider.name, self._detector)
        try:
            understood = reader.read(Path(log.path), source.unit, context, out)
        except (NotNowError, OSError):
            raise
        except Exception:
            logger.exception("The %s reader failed on %r", provider.name, log.path)
            understood = False
        if understood:
            source = self._start_over(log, source)
            self._writer.store(provider.name, source.id, out.batch, out.memory)
            source.tally, born = Tally(known=1), out.memory.born
        else:  # The last reading that made sense stays.
            source.tally, born = Tally(unknown=1), None
        self._work.lines_read += out.offset + 1
        self._revive(source, self.version(provider), context)
        source.stamp = stamp
        self._sources.save(source, born)

    def _add(self, log: Log) -> Source:
        return self._sources.add(log, displayable(log.kind.name(Path(log.path))))

    def _start_over(self, log: Log, source: Source) -> Source:
        if source.missing:  # Another file has taken the path, and the runs of the deleted one stay.
            self._sources.retire(source)
            return self._sources.add(log, source.name, source.unit)
        self._writer.clear(source.id)
        source.tally = Tally()
        return source

    def _revive(self, source: Source, version: str, context: str) -> None:
        if source.missing:
            self._writer.touch(source.id)
        source.missing, source.problem, source.version, source.context = False, "", version, context

    def _mark_missing(self, source: Source) -> None:
        if not source.missing:
            source.missing, source.problem = True, ""
            self._sources.save(source)
            self._writer.touch(source.id)
            self._drop_superseded(source.name)

    def _drop_superseded(self, name: str) -> None:
        for source_id in self._sources.superseded(name):
            self._writer.clear(source_id)
            self._sources.delete(source_id)


def _diagnose(error: NotNowError | OSError) -> tuple[Trouble, str]:
    detail = displayable(getattr(error, "strerror", None) or str(error))[:200]
    if isinstance(error, NotNowError) or error.errno == errno.EBUSY:
        return Trouble.BUSY, detail
    return Trouble.TOO_LARGE if isinstance(error, TooLargeError) else Trouble.UNREADABLE, detail
