"""The formats of the facts. A released migration and its SQL files never change: add the next one."""

import re
from functools import cache
from importlib.resources import files

from sqlite_utils import Database, Migrations

from agentbar.daemon.store import events, launches
from agentbar.daemon.store.sql import run_script

FORMAT = 2

migrations = Migrations("facts")

FORMAT_1 = files(__package__).joinpath("format_1.sql").read_text("utf-8")
_FORMAT_2 = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in ("format_2.sql", "launches.sql"))
_FROM_FORMAT_1 = (
    "INSERT INTO sources SELECT * FROM old_sources",
    "INSERT INTO bookmarks SELECT source_id, position, x'', x'' FROM old_bookmarks",
    """INSERT INTO sessions SELECT old_sessions.*, coalesce(provider, 'unknown')
    FROM old_sessions LEFT JOIN sources ON sources.id = source_id""",
    "INSERT INTO copies SELECT *, '' FROM old_copies",
    "INSERT INTO events SELECT copy_id, first, compress(page) FROM old_events",
    "INSERT INTO usage SELECT * FROM old_usage ORDER BY rowid",
    "INSERT INTO forgotten SELECT run_id, '' FROM old_forgotten",
    *launches.FROM_FORMAT_1,
)


@cache
def fact_tables() -> list[str]:
    """Every other table is derived."""
    return [*re.findall(r"CREATE TABLE (\w+)", _FORMAT_2), migrations.migrations_table]


@migrations()
def format_2(database: Database) -> None:
    """Makes a new index, or takes the facts out of format 1, which mixed them with what is derived."""
    db = database.conn
    old = [name for name in database.table_names() if name != migrations.migrations_table]
    for (index,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL").fetchall():
        if migrations.migrations_table not in index:
            db.execute(f"DROP INDEX {index}")
    for name in old:
        db.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
    run_script(db, _FORMAT_2)
    db.create_function("compress", 1, events.compress)
    for statement in _FROM_FORMAT_1 if old else ():
        db.execute(statement)
    for name in old:
        db.execute(f"DROP TABLE old_{name}")
    db.execute("PRAGMA user_version = 2")
