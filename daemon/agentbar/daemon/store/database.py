"""Opens the index: creates it, migrates it, refuses a newer one and sets a damaged one aside."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlite_utils import Database

from agentbar.daemon.store.migrations import FORMAT, migrations

log = logging.getLogger(__name__)

_WRITER_PRAGMAS = (
    "synchronous = NORMAL",
    "secure_delete = ON",  # What is forgotten leaves no trace in free pages.
    "busy_timeout = 200",  # Only a checkpoint ever waits for a reader.
    "cache_size = -12000",
    "journal_size_limit = 2000000",
    "temp_store = MEMORY",
)
_SET_ASIDE = ".corrupt-"


class NewerIndexError(Exception):
    """A later release wrote the index."""


def schema_version() -> int:
    return FORMAT


def is_corruption(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_for_reading(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA query_only = ON")
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
    return connection


def replace_damaged(path: Path, error: BaseException) -> Database:
    """Keep the damaged files under another name, since they may hold runs whose logs are gone."""
    aside = path.with_name(f"{path.name}{_SET_ASIDE}{time.time_ns()}")
    log.error("The index is damaged (%s). It is kept as %s, and a new one is built.", error, aside)
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    database = open_for_writing(path)
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{aside.absolute().as_uri()}?mode=ro", uri=True)) as damaged,
        database.atomic(),
    ):
        database.conn.executemany("INSERT INTO forgotten VALUES (?, ?)", damaged.execute("SELECT * FROM forgotten"))
    return database


def set_aside(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}{_SET_ASIDE}*[0-9]"))


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())


def open_for_writing(path: Path) -> Database:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        database = Database(connection, execute_plugins=False)
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > schema_version():
            raise NewerIndexError(
                f"The index {path} has format {found}, from a newer AgentBar; this one reads up to {schema_version()}. "
                "Upgrade AgentBar, or move that file away to start a new index."
            )
        database.enable_wal()
        for pragma in _WRITER_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        migrations.apply(database)
    except BaseException:
        connection.close()
        raise
    return database
