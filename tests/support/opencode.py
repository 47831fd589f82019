"""Writes OpenCode sessions in the shapes of versions 1 and 2, updating rows in place as it does."""

import json
import sqlite3
from datetime import UTC, datetime
from itertools import count

DATABASE = ".local/share/opencode/opencode.db"
START_MS = 1_772_445_600_000
TOKENS = {"input": 10, "output": 30, "reasoning": 20, "cache": {"read": 1000, "write": 100}}

_SESSION = "(id TEXT PRIMARY KEY, parent_id, directory, title, version, permission, time_created, time_updated)"
_TIMES = "time_created INTEGER, time_updated INTEGER"
_SCHEMAS = {
    1: f"""
        CREATE TABLE IF NOT EXISTS session {_SESSION};
        CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id TEXT, {_TIMES}, data TEXT);
        CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, {_TIMES}, data TEXT);
        CREATE INDEX IF NOT EXISTS messages_in_order ON message (session_id, time_created, id);
        CREATE INDEX IF NOT EXISTS parts_in_order ON part (message_id, id);
    """,
    2: f"""
        CREATE TABLE IF NOT EXISTS session_v2 {_SESSION};
        CREATE TABLE IF NOT EXISTS session_message (
            id TEXT PRIMARY KEY, session_id TEXT, type TEXT, seq INTEGER, {_TIMES}, data TEXT);
        CREATE UNIQUE INDEX IF NOT EXISTS rows_in_order ON session_message (session_id, seq);
    """,
}


def open_database(file, timeout=5):
    file.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(file, timeout=timeout, isolation_level=None)
    database.executescript("""
        PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
        CREATE TABLE IF NOT EXISTS event_sequence (aggregate_id TEXT PRIMARY KEY, seq INTEGER);
        CREATE TABLE IF NOT EXISTS credential (value TEXT PRIMARY KEY);
        INSERT OR IGNORE INTO credential VALUES ('a-login-token');
    """)
    return database


class Version1:
    """Each request uses TOKENS. Every writer returns self."""

    version, release, table, shell, agent, path = 1, "1.19.5", "session", "bash", "task", "filePath"

    def __init__(self, database, session_id, start=START_MS, counted=True, **columns):
        self.database, self.id, self.clock, self.counted = database, session_id, start, counted
        self.numbers, self.parts = count(1), []
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (self.table,)).fetchall():
            database.executescript(_SCHEMAS[self.version])
        row = {"id": session_id, "directory": "/work/shop", "title": "New session - 2026-03-02T10:00:00.000Z"}
        self.put(self.table, **row | {"version": self.release, "time_created": start, "time_updated": start} | columns)

    @property
    def now(self):
        return datetime.fromtimestamp(self.clock / 1000, UTC).isoformat()

    def wait(self, seconds):
        self.clock += round(seconds * 1000)
        return self

    def put(self, table, **row):
        self.database.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        if self.counted:
            query = "INSERT INTO event_sequence VALUES (?, 0) ON CONFLICT DO UPDATE SET seq = seq + 1"
            self.database.execute(query, (self.id,))

    def begin(self, role, **data):
        self.number, self.role, self.parts = next(self.numbers), role, []
        self.data = {"time": {"created": self.wait(0.1).clock}} | data
        return self.save()

    def save(self):
        message_id, created = f"msg_{self.id}_{self.number:06}", self.data["time"]["created"]
        common = {"session_id": self.id, "time_updated": self.clock}
        data = json.dumps(self.data | {"role": self.role})
        self.put("message", id=message_id, time_created=created, data=data, **common)
        for index, (at, part) in enumerate(self.parts):
            part_id = f"prt_{message_id}_{index:03}"
            self.put("part", id=part_id, message_id=message_id, time_created=at, data=json.dumps(part), **common)
        return self

    def part(self, kind, **fields):
        self.parts.append((self.wait(0.1).clock, {"type": kind} | fields))
        return self.save()

    def prompt(self, text, after=5, **fields):
        return self.wait(after).begin("user").part("text", text=text, **fields)

    def notice(self, text):
        return self.prompt(text, synthetic=True)

    def request(self):
        return self.begin("assistant", modelID="claude-sonnet-4-6")

    def say(self, text, kind="text"):
        return self.part(kind, text=text, time={"start": self.clock, "end": self.clock + 100})

    def complete(self, finish, **data):
        self.data["time"]["completed"] = self.wait(0.1).clock
        self.data |= {"finish": finish, "tokens": TOKENS, "cost": 0} | data
        return self.save()

    def answer(self, text, **data):
        return self.request().say(text).complete("stop", **data)

    def call(self, name, **arguments):
        state = {"status": "running", "input": arguments, "time": {"start": self.clock + 100}}
        return self.request().part("tool", tool=name, callID=f"call_{self.id}_{self.number}", state=state)

    def run(self, command, **arguments):
        return self.call(self.shell, command=command, **arguments)

    def update(self, **state):
        self.parts[-1][1]["state"] |= state
        return self.wait(0.1).save()

    def result(self, text="", error=None, **metadata):
        self.parts[-1][1]["state"]["time"]["end"] = self.wait(1).clock
        outcome = {"status": "error", "error": error} if error else {"status": "completed", "output": text}
        return self.update(metadata=metadata, **outcome).complete("tool-calls")

    def fail(self, text):
        return self.request().complete("", tokens=None, error={"name": "APIError", "data": {"message": text}})

    def escape(self):
        return self.request().complete("", tokens=None, error={"name": "MessageAbortedError"})

    def refuse(self):
        return self.result(error="The user rejected permission to use this specific tool call.")


class Version2(Version1):
    version, release, table, shell, agent, path = 2, "2.2.5", "session_v2", "shell", "subagent", "path"

    def save(self):
        data = self.data | ({"content": [part for _, part in self.parts]} if self.role == "assistant" else {})
        times = {"time_created": data["time"]["created"], "time_updated": self.clock}
        row = {
            "id": f"msg_{self.id}_{self.number:06}",
            "session_id": self.id,
            "type": self.role,
            "seq": self.number * 3,
        }
        self.put("session_message", data=json.dumps(data), **row | times)
        return self

    def prompt(self, text, after=5):
        return self.wait(after).begin("user", text=text)

    def notice(self, text):
        return self.begin("synthetic", text=text)

    def request(self):
        return self.begin("assistant", model={"id": "claude-sonnet-4-6"})

    def say(self, text, kind="text"):
        return self.part(kind, text=text)

    def answer(self, text, **data):
        return super().answer(text, **data).begin("idle", outcome="succeeded")

    def call(self, name, **arguments):
        self.request()
        state, time = {"status": "running", "input": arguments, "metadata": {}}, {"created": self.clock + 100}
        return self.part("tool", name=name, id=f"call_{self.id}_{self.number}", state=state, time=time)

    def result(self, text="", error=None, **metadata):
        self.parts[-1][1]["time"]["completed"] = self.wait(1).clock
        outcome = {"status": "completed", "content": [{"type": "text", "text": text}]}
        if error:
            outcome = {"status": "error", "error": {"type": "tool", "message": error}}
        return self.update(metadata=metadata, **outcome).complete("tool-calls")

    def fail(self, text):
        error = {"type": "provider.invalid-request", "message": text}
        return self.request().complete("error", tokens=None, error=error).begin("idle", outcome="failed", error=error)

    def escape(self):
        return (
            self.request()
            .complete("error", tokens=None, error={"type": "aborted"})
            .begin("idle", outcome="interrupted")
        )

    def refuse(self):
        return self.result(error="The user declined this tool call").complete("error", error={"type": "aborted"})
