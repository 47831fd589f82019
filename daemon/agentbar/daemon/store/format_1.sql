-- The tables of format 1 that held facts. A damaged index of that format is salvaged into these, then migrated.
CREATE TABLE sources (id INTEGER PRIMARY KEY, provider TEXT, root BLOB, folder BLOB, file BLOB, unit TEXT, name TEXT,
    rank INTEGER, born INTEGER, missing INTEGER, stamp TEXT, version TEXT, context TEXT, known INTEGER, unknown
    INTEGER, skipped INTEGER, problem TEXT, detail TEXT, UNIQUE (folder, file, unit));
CREATE TABLE bookmarks (source_id INTEGER PRIMARY KEY, position BLOB, memory BLOB, parser BLOB);
CREATE TABLE sessions (source_id INTEGER, id TEXT, session BLOB, last_run_id TEXT, PRIMARY KEY (source_id, id));
CREATE TABLE copies (id INTEGER PRIMARY KEY, run_id TEXT, session_id TEXT, mode TEXT, started_at INTEGER, last_at
    INTEGER, prompt TEXT, answer TEXT, directory TEXT, model TEXT, event_count INTEGER, changed_files TEXT, tail BLOB,
    open INTEGER);
CREATE TABLE events (copy_id INTEGER, first INTEGER, page BLOB, UNIQUE (copy_id, first));
CREATE TABLE usage (copy_id INTEGER, page BLOB);
CREATE TABLE invocations (copy_id INTEGER, id TEXT, call_number INTEGER, current INTEGER, run_id TEXT, kind TEXT,
    target TEXT, command TEXT, call_id TEXT, event_index INTEGER, at INTEGER, ended_at INTEGER, failed INTEGER,
    child_session TEXT, launch BLOB, PRIMARY KEY (copy_id, id));
CREATE TABLE outputs (copy_id INTEGER, event_index INTEGER, offset INTEGER, length INTEGER, started_at INTEGER, at
    INTEGER, call_id TEXT, call_offset INTEGER, PRIMARY KEY (copy_id, event_index, offset));
CREATE TABLE forgotten (run_id TEXT PRIMARY KEY);
CREATE TABLE link_sightings (child TEXT, copy_id INTEGER, event_index INTEGER, offset INTEGER, parent TEXT, named
    INTEGER, echo INTEGER, command TEXT, PRIMARY KEY (child, copy_id, event_index, offset));
PRAGMA user_version = 1;
