-- One row per run.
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
    branch TEXT NOT NULL,
    repository TEXT NOT NULL DEFAULT '',
    predecessor_id TEXT NOT NULL DEFAULT '',
    successor_id TEXT NOT NULL DEFAULT '',
    started_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    open INTEGER NOT NULL,                -- it has no ending
    input INTEGER,                        -- the four counts are NULL where none is recorded
    cache_read INTEGER,
    cache_write INTEGER,
    output INTEGER,
    cost REAL,
    unpriced TEXT NOT NULL DEFAULT '',    -- model names, one a line
    borrowed TEXT NOT NULL DEFAULT '',    -- likewise
    bases INTEGER NOT NULL DEFAULT 0,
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

-- Each launch as its run's best copy has it, and with call number 0 those that linking found hidden in a command.
CREATE TABLE invocations (
    copy_id INTEGER NOT NULL,
    id TEXT PRIMARY KEY,
    call_number INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    command TEXT NOT NULL,
    call_id TEXT NOT NULL,
    event_index INTEGER NOT NULL,
    at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    child_session TEXT NOT NULL,
    launch BLOB NOT NULL,
    serial INTEGER NOT NULL DEFAULT 0     -- orders the launches of one call
);
CREATE INDEX invocations_by_run ON invocations (run_id);
CREATE INDEX invocations_by_time ON invocations (at, id);
CREATE INDEX invocations_by_child ON invocations (child_session) WHERE child_session != '';

-- Sources whose facts are still to be derived from, during a rebuild. The highest `urgency` goes first.
CREATE TABLE underived (source_id INTEGER PRIMARY KEY, urgency INTEGER NOT NULL);
CREATE INDEX underived_by_urgency ON underived (urgency);
