"""Keeps the search index. Writing to it is three times cheaper in bulk, so runs queue for it until someone searches."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice
from zlib import crc32

from msgspec import Struct, json

from agentbar.daemon.derive.words import searchable
from agentbar.daemon.model import Event, EventKind, Tool
from agentbar.daemon.store import events
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import array

LONGEST_QUEUE = 20
LONGEST_QUEUE_IN_BULK = 100  # A live update waits for the whole batch.
PASSAGE_EVENTS = 400  # An append indexes its run's last passage again, so these two bound its cost.
PASSAGE_CHARACTERS = 30_000
ARGUMENTS_LENGTH = 2_000  # Of a call that is no command: the rest is a payload.

_PROMPT, _MESSAGE, _CALL = EventKind.PROMPT, EventKind.MESSAGE, EventKind.TOOL_CALL  # Looking a member up is slow.
_SHELL = Tool.SHELL
_PASSAGES = "SELECT id, copy_id, first, end, title, checksum FROM passages"


class _Passage(Struct, gc=False):
    id: int
    copy_id: int
    first: int
    end: int
    title: str
    checksum: int


def text_of(event: Event) -> str:
    """What can be searched of an event: of an edit, only its paths."""
    if event.edits:
        return "\n".join(path for edit in event.edits for path in (edit.path, edit.moved_to) if path)
    kind = event.kind
    if kind is _CALL:
        return event.text if event.tool is _SHELL else event.text[:ARGUMENTS_LENGTH]
    return event.text if kind is _MESSAGE or kind is _PROMPT else ""


def create(db: sqlite3.Connection) -> None:
    """sqlite-utils makes only tables with external content, which would mean a second copy of the text."""
    db.execute(
        """CREATE VIRTUAL TABLE words USING fts5
        (title, prompts, rest, content = '', tokenize = 'unicode61 remove_diacritics 2')"""
    )
    settings = [("automerge", 8), ("hashsize", 4 << 20)]
    db.executemany("INSERT INTO words (words, rank) VALUES (?, ?)", settings)


def update(db: sqlite3.Connection, changes: Changes) -> None:
    db.execute("INSERT OR IGNORE INTO unsearched SELECT value FROM json_each(?)", (array(changes.runs),))
    db.executemany(
        """INSERT OR IGNORE INTO unsearched SELECT id FROM runs JOIN session_summaries USING (session_id, provider)
        WHERE provider = ? AND session_id = ? AND NOT number
        AND NOT EXISTS (SELECT 1 FROM passages WHERE run_id = runs.id AND first = 0 AND title = own_title)""",
        changes.sessions | changes.described,
    )
    (queued,) = db.execute("SELECT count(*) FROM unsearched").fetchone()
    if queued > (LONGEST_QUEUE_IN_BULK if changes.more else LONGEST_QUEUE):
        catch_up(db)


def is_behind(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM unsearched LIMIT 1").fetchone() is not None


def catch_up(db: sqlite3.Connection) -> None:
    """The full-text table writes a segment whenever its ids fall, so all that goes out goes before what comes in."""
    runs = db.execute(
        """SELECT unsearched.run_id, copy_id, event_count, iif(number, '', own_title), changed_files
        FROM unsearched CROSS JOIN runs ON runs.id = unsearched.run_id CROSS JOIN copies ON copies.id = copy_id
        CROSS JOIN session_summaries
            ON session_summaries.session_id = runs.session_id AND session_summaries.provider = runs.provider
        ORDER BY copy_id"""
    ).fetchall()
    held: dict[str, list[_Passage]] = {}
    for run_id, *row in db.execute(
        """SELECT run_id, id, copy_id, first, end, title, checksum FROM unsearched CROSS JOIN passages USING (run_id)
        ORDER BY run_id, first"""
    ):
        held.setdefault(run_id, []).append(_Passage(*row))
    outdated: list[_Passage] = []
    missing = []
    for run_id, copy_id, count, title, _ in runs:
        own = held.pop(run_id, [])
        if not own or (own[0].copy_id, own[0].title) != (copy_id, title):
            outdated += own
            missing.append((run_id, copy_id, 0, title))
        elif (last := own[-1]).end != count:
            outdated.append(last)
            missing.append((run_id, copy_id, last.first, last.title))
    _take_out(db, [*outdated, *(passage for gone in held.values() for passage in gone)])
    for start in missing:
        _put_in(db, *start)
    _follow_files(db, {(run[0], path) for run in runs if run[4] != "[]" for path in json.decode(run[4])})
    db.execute("DELETE FROM unsearched")


def unlearn(db: sqlite3.Connection, span: tuple[int, int], changes: Changes) -> None:
    """Their runs are among the changes, so what is left of them is indexed again."""
    _take_out(db, [_Passage(*row) for row in db.execute(f"{_PASSAGES} WHERE copy_id BETWEEN ? AND ?", span)])


def purge(db: sqlite3.Connection) -> None:
    """Called after runs were forgotten. A deleted row's words stay in the file until every segment is merged."""
    (strays,) = db.execute("SELECT (SELECT count(*) FROM words_docsize) - (SELECT count(*) FROM passages)").fetchone()
    if strays:
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        db.execute("DELETE FROM passages")
        db.execute("INSERT OR IGNORE INTO unsearched SELECT id FROM runs")
    catch_up(db)
    db.execute("INSERT INTO words (words) VALUES ('optimize')")


def _put_in(db: sqlite3.Connection, run_id: str, copy_id: int, first: int, title: str) -> None:
    for end, prompts, rest in _passages(events.load(db, copy_id, first)):
        texts = searchable(title), searchable(prompts), searchable(rest)
        row = (run_id, copy_id, first, end, title, _checksum(texts))
        passage_id = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        db.execute("INSERT INTO words (rowid, title, prompts, rest) VALUES (?, ?, ?, ?)", (passage_id, *texts))
        first, title = end, ""


def _take_out(db: sqlite3.Connection, passages: Iterable[_Passage]) -> None:
    """Words whose text has changed under them stay, unreachable, until `purge`."""
    for passage in sorted(passages, key=lambda passage: passage.id):
        covered = islice(events.load(db, passage.copy_id, passage.first), passage.end - passage.first)
        _, prompts, rest = next(_passages(covered), (0, "", ""))
        texts = searchable(passage.title), searchable(prompts), searchable(rest)
        if _checksum(texts) == passage.checksum:
            deletion = "INSERT INTO words (words, rowid, title, prompts, rest) VALUES ('delete', ?, ?, ?, ?)"
            db.execute(deletion, (passage.id, *texts))
        db.execute("DELETE FROM passages WHERE id = ?", (passage.id,))


def _passages(found: Iterable[Event]) -> Iterator[tuple[int, str, str]]:
    """The end of each, its prompts and its other text. They fall the same however the events arrived."""
    prompts: list[str] = []
    rest: list[str] = []
    count = size = end = 0
    for event in found:
        count, end = count + 1, event.index + 1
        if text := text_of(event):
            (prompts if event.kind is _PROMPT else rest).append(text)
            size += len(text)
        if count == PASSAGE_EVENTS or size >= PASSAGE_CHARACTERS:
            yield end, "\n".join(prompts), "\n".join(rest)
            prompts, rest, count, size = [], [], 0, 0
    if count:
        yield end, "\n".join(prompts), "\n".join(rest)


def _checksum(texts: Iterable[str]) -> int:
    return crc32("\0".join(texts).encode())


def _follow_files(db: sqlite3.Connection, changed: set[tuple[str, str]]) -> None:
    held = set(db.execute("SELECT run_id, path FROM unsearched CROSS JOIN changed_files USING (run_id)"))
    db.executemany("DELETE FROM changed_files WHERE run_id = ? AND path = ?", held - changed)
    added = [(run_id, path, path.rpartition("/")[2]) for run_id, path in sorted(changed - held)]
    db.executemany("INSERT INTO changed_files VALUES (?, ?, ?)", added)
