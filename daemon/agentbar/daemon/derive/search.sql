-- The rows of the full-text table, which holds no text: each covers the events from `first` up to `end` of one run.
-- Taking a row out needs its text again, which `checksum` vouches for.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, -- never that of a row which could not be taken out
    run_id TEXT NOT NULL,
    copy_id INTEGER NOT NULL,
    first INTEGER NOT NULL,
    end INTEGER NOT NULL,
    title TEXT NOT NULL,                  -- the agent's own for the session, in the first passage of its first run
    checksum INTEGER NOT NULL
);
CREATE INDEX passages_by_run ON passages (run_id, first);
CREATE INDEX passages_by_copy ON passages (copy_id);
CREATE INDEX later_passages ON passages (run_id) WHERE first > 0;

-- The files that each run changed, by their base name.
CREATE TABLE changed_files (
    run_id TEXT NOT NULL,
    path TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (run_id, path)
) WITHOUT ROWID;
CREATE INDEX changed_files_by_name ON changed_files (name);

-- Runs that the two tables above have yet to follow.
CREATE TABLE unsearched (run_id TEXT PRIMARY KEY) WITHOUT ROWID;
