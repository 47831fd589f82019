-- Each distinct repositories.Place that a run has, and the checkout that it belongs to.
CREATE TABLE places (
    id INTEGER PRIMARY KEY,
    directory TEXT NOT NULL,
    stated TEXT NOT NULL,
    remote TEXT NOT NULL,
    branch TEXT NOT NULL,
    top TEXT NOT NULL DEFAULT '',
    repository TEXT NOT NULL DEFAULT '',
    UNIQUE (directory, stated, remote, branch)
);
ALTER TABLE runs ADD COLUMN place_id INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_place ON runs (place_id);

-- How its log ends, or empty. A state depends on the clock too, but this rules most runs out.
ALTER TABLE runs ADD COLUMN ending TEXT NOT NULL DEFAULT 'completed';
CREATE INDEX uncompleted_runs ON runs (started_at, id) WHERE ending != 'completed';

-- What lists and search need of a session. Its figures are summed from its runs when asked for.
CREATE TABLE session_summaries (
    session_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    title TEXT NOT NULL,
    own_title TEXT NOT NULL, -- the agent's, or empty where `title` is a prompt
    subagent INTEGER NOT NULL,
    latest_run_id TEXT NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (session_id, provider)
) WITHOUT ROWID;
CREATE INDEX sessions_by_activity ON session_summaries (last_at, latest_run_id);
