"""Keeps the search index."""

import sqlite3

from agentbar.daemon.store.changes import Changes


def create(db: sqlite3.Connection) -> None:
    pass


def update(db: sqlite3.Connection, changes: Changes) -> None:
    pass


def purge(db: sqlite3.Connection) -> None:
    """Called after runs were forgotten."""


def unlearn(db: sqlite3.Connection, span: tuple[int, int], changes: Changes) -> None:
    pass
