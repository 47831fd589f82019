-- One copy that holds each model request, and the request's time there. A clash here is what finds the shared ones.
CREATE TABLE usage_keys (key INTEGER PRIMARY KEY, copy_id INTEGER NOT NULL, at INTEGER);

-- Every copy that holds a request which several have held.
CREATE TABLE shared_usage (key INTEGER NOT NULL, copy_id INTEGER NOT NULL, PRIMARY KEY (key, copy_id)) WITHOUT ROWID;
CREATE INDEX shared_usage_by_copy ON shared_usage (copy_id);

-- What each run spent on each model in each quarter of an hour, which lies within one day in every time zone.
-- Money is in billionths of a dollar.
CREATE TABLE spending (
    run_id TEXT NOT NULL,
    quarter INTEGER NOT NULL,             -- since the epoch; 0 if the time is unknown
    model TEXT NOT NULL,
    priced_by INTEGER NOT NULL,           -- a prices.Basis, or -1 for side calls, which only a statement shows
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    price INTEGER NOT NULL,               -- only a weight where `priced_by` is 0
    stated INTEGER,                       -- its share of what a session stated, which then takes the price's place
    stated_by TEXT,                       -- the provider and id of that session
    cost AS (coalesce(stated, iif(priced_by, price, NULL))),
    basis AS (iif(stated IS NULL, priced_by, 4)),
    PRIMARY KEY (run_id, quarter, model, priced_by)
) WITHOUT ROWID;
CREATE INDEX spending_by_statement ON spending (stated_by) WHERE stated_by IS NOT NULL;
CREATE INDEX inexact_spending ON spending (model) WHERE priced_by IN (0, 4, 8);

-- In the order of `spending`, so that the two are joined in one pass over both.
CREATE INDEX runs_for_spending ON runs (id, depth, provider, session_id, repository);
CREATE INDEX unrecorded_runs ON runs (last_at) WHERE input IS NULL;
