-- One copy that holds each request. A clash here is what finds the shared ones.
CREATE TABLE usage_keys (key INTEGER PRIMARY KEY, copy_id INTEGER NOT NULL);

-- Every copy that holds a request which several have held.
CREATE TABLE shared_usage (key INTEGER NOT NULL, copy_id INTEGER NOT NULL, PRIMARY KEY (key, copy_id)) WITHOUT ROWID;
CREATE INDEX shared_usage_by_copy ON shared_usage (copy_id);
