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

-- The rest are the linker's working tables.

-- Digests of what each run was last linked with, so that other changes cost nothing.
CREATE TABLE link_runs (
    run_id TEXT PRIMARY KEY,
    as_parent INTEGER NOT NULL,
    as_child INTEGER NOT NULL
) WITHOUT ROWID;

-- When each invocation's child can start. Windows are grouped by length (`span`),
-- so that finding those around a moment never scans far back through short ones.
CREATE TABLE link_windows (
    invocation_id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    event_index INTEGER NOT NULL,
    target TEXT NOT NULL,
    shape INTEGER NOT NULL,               -- the same for identical launches
    opens INTEGER NOT NULL,
    latest INTEGER NOT NULL,              -- by the rules
    closes INTEGER NOT NULL,              -- sooner, if a crowd of identical launches follows
    span INTEGER NOT NULL,
    crowded INTEGER NOT NULL,
    directory TEXT NOT NULL,              -- a LIKE pattern
    form INTEGER NOT NULL,                -- the same for launches that differ only in their directory
    closes_elsewhere INTEGER NOT NULL     -- to runs in other directories, if a crowd of that form follows
) WITHOUT ROWID;
CREATE INDEX link_windows_by_time ON link_windows (target, span, opens, closes);
CREATE INDEX link_windows_by_call ON link_windows (run_id, event_index);
CREATE INDEX link_windows_by_shape ON link_windows (shape, opens);
CREATE INDEX link_windows_by_form ON link_windows (form, opens);

-- The runs that each script was last weighed with.
CREATE TABLE link_scenes (
    parent TEXT NOT NULL,
    event_index INTEGER NOT NULL,
    child TEXT NOT NULL,
    command TEXT NOT NULL,                -- a digest of its programs and directory; empty if it has none to go by
    provider TEXT NOT NULL,
    prompt INTEGER NOT NULL,              -- a digest
    PRIMARY KEY (parent, event_index, child)
) WITHOUT ROWID;
CREATE INDEX link_scenes_by_child ON link_scenes (child);
CREATE INDEX link_scenes_by_command ON link_scenes (command, provider, prompt);

-- What each script has proved that its command starts. A prompt of 0 stands for any.
CREATE TABLE link_precedents (
    command TEXT NOT NULL,
    provider TEXT NOT NULL,
    prompt INTEGER NOT NULL,
    parent TEXT NOT NULL,
    event_index INTEGER NOT NULL,
    PRIMARY KEY (command, provider, prompt, parent, event_index)
) WITHOUT ROWID;
CREATE INDEX link_precedents_by_call ON link_precedents (parent, event_index);

-- Every pairing that nothing contradicts. `claim` is MessagePack.
CREATE TABLE link_claims (
    child TEXT NOT NULL,
    invocation TEXT NOT NULL,
    parent TEXT NOT NULL,
    script INTEGER,                       -- the call's event, if the claim is a script's
    child_at INTEGER NOT NULL,
    theme INTEGER NOT NULL,
    won INTEGER NOT NULL DEFAULT 0,
    claim BLOB NOT NULL,
    PRIMARY KEY (child, invocation, parent)
) WITHOUT ROWID;
CREATE INDEX link_claims_by_invocation ON link_claims (invocation, child_at) WHERE invocation != '';
CREATE INDEX link_claims_by_parent ON link_claims (parent, script);

-- Runs whose winning claim would close a cycle, and so makes no edge.
CREATE TABLE link_loops (run_id TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE INDEX runs_by_parent_call ON runs (parent_call) WHERE parent_call != '';
CREATE INDEX subagent_calls ON invocations (call_id) WHERE kind = 'subagent';
CREATE INDEX scripts_by_copy ON invocations (copy_id) WHERE call_number = 0;
CREATE INDEX script_calls ON invocations (run_id, event_index) WHERE call_number = 0;
