"""Pairs a run that ended with a plan and the run that carries it out in a new session."""

import sqlite3

from agentbar.daemon.store.changes import Changes


def update(db: sqlite3.Connection, changes: Changes) -> None:
    pass
