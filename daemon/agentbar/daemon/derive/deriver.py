"""Keeps all that is derived in step with the facts, and makes it anew when the rules change."""

import sqlite3
from pathlib import Path

from agentbar.daemon.derive import handovers, search, sessions
from agentbar.daemon.derive.costs import Costs
from agentbar.daemon.derive.links.linker import Linker
from agentbar.daemon.derive.requests import regroup
from agentbar.daemon.derive.runs import derive_runs
from agentbar.daemon.runtime import Runtime, digest_of_code
from agentbar.daemon.store import launches, usage
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.schema import fact_tables
from agentbar.daemon.store.sources import copy_range
from agentbar.daemon.store.sql import run_script, save_setting, setting
from agentbar.daemon.store.texts import Texts
from agentbar.daemon.store.writer import note_copies

_FOLDER = Path(__file__).parent
_RULES = digest_of_code(_FOLDER, "**/*.py", "**/*.sql")
_SCRIPTS = [path.read_text("utf-8") for path in sorted(_FOLDER.rglob("*.sql"), key=lambda p: (p.stem != "runs", p))]


class Deriver:
    """Every method writes, so it is called inside a transaction."""

    def __init__(self, db: sqlite3.Connection, runtime: Runtime, texts: Texts) -> None:
        self._db = db
        self._version = f"{_RULES}.{runtime.reading_id}"
        self.changes = Changes()
        if setting(db, "derived") != f"{self._version}.{self._schema_size()}":
            self.start_over()
        self.costs = Costs(db, runtime.config, runtime.index_path.parent)
        self._linker = Linker(db, texts, runtime.detector)

    def start_over(self) -> None:
        """Empty the derived tables. `replay` fills them again, the latest sources first."""
        db = self._db
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rootpage"  # Virtual ones come first.
        for (name,) in db.execute(tables).fetchall():
            if name not in fact_tables() and not name.startswith("sqlite_"):
                db.execute(f'DROP TABLE IF EXISTS "{name}"')
        for script in _SCRIPTS:
            run_script(db, script)
        search.create(db)
        db.execute("INSERT INTO underived SELECT id >> 32, max(last_at) FROM copies GROUP BY 1")
        save_setting(db, "derived", f"{self._version}.{self._schema_size()}")

    def next_underived(self) -> int | None:
        row = self._db.execute("SELECT source_id FROM underived ORDER BY urgency DESC LIMIT 1").fetchone()
        return int(row[0]) if row else None

    def replay(self, source_id: int) -> None:
        """Report a source's stored facts as if they had just been read."""
        db, changes, span = self._db, self.changes, copy_range(source_id)
        db.execute("DELETE FROM underived WHERE source_id = ?", (source_id,))
        note_copies(db, span, changes)
        changes.usage += usage.pages(db, span)
        launches.replay(db, span, changes)

    def follows(self, source_id: int) -> bool:
        """A source that is being written to goes to the front."""
        query = "UPDATE underived SET urgency = ? WHERE source_id = ?"
        return not self._db.execute(query, (1 << 62, source_id)).rowcount

    def unlearn(self, span: tuple[int, int]) -> None:
        if not self.follows(span[0] >> 32):
            return
        if any(span[0] <= copy_id <= span[1] for copy_id, _ in self.changes.usage):
            self.changes.more = True
            self.update()  # Only what has been learnt can be unlearnt.
        self.costs.unlearn(span, self.changes)
        search.unlearn(self._db, span, self.changes)

    def update(self) -> None:
        """Derive from `changes`, and leave only the changed requests in it."""
        db, changes = self._db, self.changes
        self.costs.prepare(changes)
        derive_runs(db, changes)
        handovers.update(db, changes)
        sessions.place(db, changes)
        self.costs.update(changes)
        regroup(db, self._linker.relink(changes), changes)
        sessions.update(db, changes)
        search.update(db, changes)
        self.changes = Changes(requests=changes.requests)

    def _schema_size(self) -> int:
        """Tells when a derived table was dropped from outside."""
        return int(self._db.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0])
