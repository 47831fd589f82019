-- Times are epoch milliseconds. Blobs named `launch`, `tail`, `session`, `position` and `memory` are MessagePack.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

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
    PRIMARY KEY (source_id, id)
) WITHOUT ROWID;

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
    open INTEGER NOT NULL
);
CREATE INDEX copies_by_run ON copies (run_id, session_id);

-- Consecutive events of a copy, from number `first` on: a MessagePack array of model.Event.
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

-- One copy that holds each request. A clash here is what finds the shared ones.
CREATE TABLE usage_keys (key INTEGER PRIMARY KEY, copy_id INTEGER NOT NULL);

-- Every copy that holds a request which several have held.
CREATE TABLE shared_usage (key INTEGER NOT NULL, copy_id INTEGER NOT NULL, PRIMARY KEY (key, copy_id)) WITHOUT ROWID;
CREATE INDEX shared_usage_by_copy ON shared_usage (copy_id);

-- One row per copy that holds the invocation. Readers use those that are `current`: one per id.
CREATE TABLE invocations (
    copy_id INTEGER NOT NULL,
    id TEXT NOT NULL,
    call_number INTEGER NOT NULL,
    current INTEGER NOT NULL DEFAULT 0,
    run_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    command TEXT NOT NULL,
    call_id TEXT NOT NULL,
    event_index INTEGER NOT NULL,
    at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    child_session TEXT NOT NULL,          -- the launch's `session_id`, or what a later record named
    launch BLOB NOT NULL,
    PRIMARY KEY (copy_id, id)
);
CREATE INDEX invocations_by_id ON invocations (id);
CREATE INDEX invocations_by_run ON invocations (run_id);
CREATE INDEX invocations_by_time ON invocations (at, id) WHERE current;
CREATE INDEX invocations_by_child ON invocations (child_session) WHERE child_session != '';

-- Where the output of a command that could have run an agent stands in its log.
CREATE TABLE outputs (
    copy_id INTEGER NOT NULL,
    event_index INTEGER NOT NULL,         -- of the call
    offset INTEGER NOT NULL,
    length INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    at INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    call_offset INTEGER NOT NULL,
    PRIMARY KEY (copy_id, event_index, offset)
) WITHOUT ROWID;
CREATE INDEX outputs_by_time ON outputs (started_at, at);

-- Derived from the copies: one row per run.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    provider TEXT NOT NULL,
    session_id TEXT NOT NULL,
    number INTEGER NOT NULL DEFAULT 0,    -- among the session's runs
    latest INTEGER NOT NULL DEFAULT 1,
    owner_id INTEGER NOT NULL,            -- the copy that says whose run it is
    copy_id INTEGER NOT NULL,             -- the copy that gives its events
    mode TEXT NOT NULL,
    title TEXT NOT NULL,
    parent_session TEXT NOT NULL,
    parent_call TEXT NOT NULL,
    directory TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    open INTEGER NOT NULL,                -- it has no ending
    input INTEGER,                        -- the four counts are NULL where none is recorded
    cache_read INTEGER,
    cache_write INTEGER,
    output INTEGER,
    cost REAL,
    unpriced TEXT NOT NULL,               -- model names, one a line
    request_id TEXT NOT NULL,
    depth INTEGER NOT NULL DEFAULT 0,
    request_last_at INTEGER               -- on a request's root only
);
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX runs_by_start ON runs (started_at, id);
CREATE INDEX runs_by_request ON runs (request_id);
CREATE INDEX runs_by_parent_session ON runs (parent_session) WHERE parent_session != '';
CREATE INDEX requests_by_activity ON runs (request_last_at, id) WHERE request_last_at IS NOT NULL;
CREATE INDEX requests_by_provider ON runs (provider, request_last_at) WHERE request_last_at IS NOT NULL AND latest;

CREATE TABLE edges (
    child_run_id TEXT PRIMARY KEY,
    parent_run_id TEXT NOT NULL,
    invocation_id TEXT NOT NULL,
    confidence TEXT NOT NULL,
    evidence TEXT NOT NULL,
    ambiguous INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX edges_by_parent ON edges (parent_run_id);
CREATE INDEX edges_by_invocation ON edges (invocation_id);

-- Runs that the user removed, so that reading their logs again does not bring them back.
CREATE TABLE forgotten (run_id TEXT PRIMARY KEY) WITHOUT ROWID;
