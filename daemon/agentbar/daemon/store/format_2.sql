-- The facts, with launches.sql. Times are epoch milliseconds, and blobs are MessagePack unless noted.
-- Every table has a rowid, so its rows are in leaf pages alone and a damaged inner page loses none.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A file, or one chat (`unit`) in a database.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    provider TEXT NOT NULL,
    root BLOB NOT NULL,
    folder BLOB NOT NULL,
    file BLOB NOT NULL,
    unit TEXT NOT NULL,
    name TEXT NOT NULL,                   -- stays the same when the file moves
    rank INTEGER NOT NULL,
    born INTEGER NOT NULL DEFAULT 0,
    missing INTEGER NOT NULL DEFAULT 0,
    stamp TEXT NOT NULL DEFAULT '',       -- of the state in which it was last read to its end
    version TEXT NOT NULL DEFAULT '',     -- of the parser and launchers that read it
    context TEXT NOT NULL DEFAULT '',
    known INTEGER NOT NULL DEFAULT 0,     -- records recognised
    unknown INTEGER NOT NULL DEFAULT 0,
    skipped INTEGER NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT '',     -- a code, and what the system said
    detail TEXT NOT NULL DEFAULT '',
    UNIQUE (folder, file, unit)
);
CREATE INDEX sources_by_name ON sources (name);

-- Where reading goes on. Apart from `sources`, so that a sweep reads small rows.
CREATE TABLE bookmarks (
    source_id INTEGER PRIMARY KEY,
    position BLOB NOT NULL,
    memory BLOB NOT NULL,
    parser BLOB NOT NULL                  -- JSON, which holds a log's numbers whatever their size
);

CREATE TABLE sessions (
    source_id INTEGER NOT NULL,
    id TEXT NOT NULL,
    session BLOB NOT NULL,
    last_run_id TEXT NOT NULL,            -- even if it is forgotten, so that no earlier run passes for the live one
    agent TEXT NOT NULL,                  -- the source's provider again, in case that row is lost
    PRIMARY KEY (source_id, id)
);

-- Titles that an agent keeps apart from the sessions' own logs.
CREATE TABLE titles (
    session_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (session_id, provider)
);

-- One source's copy of a run. Forks, archives and twins make several.
-- The id is `source_id << 32 | number`, so a source's rows in any table are one range.
CREATE TABLE copies (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL,                 -- empty for what precedes a session's first prompt
    session_id TEXT NOT NULL,
    mode TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    prompt TEXT NOT NULL,                 -- both ends of a long one, with U+FFFC between
    answer TEXT NOT NULL,                 -- likewise; not kept for interactive sessions
    directory TEXT NOT NULL,
    model TEXT NOT NULL,
    event_count INTEGER NOT NULL,
    changed_files TEXT NOT NULL,          -- JSON
    tail BLOB NOT NULL,
    open INTEGER NOT NULL,
    branch TEXT NOT NULL
);
CREATE INDEX copies_by_run ON copies (run_id, session_id);

-- Consecutive events of a copy, from number `first` on: an array of model.Event, compressed with zstd.
-- A row for each event would cost a quarter of a cold index, and nothing selects by their fields.
CREATE TABLE events (
    copy_id INTEGER NOT NULL,
    first INTEGER NOT NULL,
    page BLOB NOT NULL,
    UNIQUE (copy_id, first)
);

-- The model requests that one read added to a copy: a MessagePack map from their keys to batch.Usage.
CREATE TABLE usage (copy_id INTEGER NOT NULL, page BLOB NOT NULL);
CREATE INDEX usage_by_copy ON usage (copy_id);

-- Runs that the user removed, so that reading their logs again does not bring them back.
CREATE TABLE forgotten (
    run_id TEXT PRIMARY KEY,
    mark TEXT NOT NULL                    -- a digest that still fits the run if a later parser gives it another id
);
CREATE INDEX forgotten_by_mark ON forgotten (mark);
