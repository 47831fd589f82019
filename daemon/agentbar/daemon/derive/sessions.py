"""Sums up each session, and finds each run's repository."""

import sqlite3

from agentbar.daemon.store.changes import Changes


def update(db: sqlite3.Connection, changes: Changes) -> None:
    pass


def place(db: sqlite3.Connection, changes: Changes) -> None:
    pass
