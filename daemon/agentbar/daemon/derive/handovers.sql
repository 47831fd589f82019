-- The runs that end with a plan on offer, or begin by taking one over, under the keys that their logs give.
CREATE TABLE handovers (run_id TEXT PRIMARY KEY, hands_over TEXT NOT NULL, takes_over TEXT NOT NULL);
CREATE INDEX handovers_by_offer ON handovers (hands_over);
CREATE INDEX handovers_by_taking ON handovers (takes_over);
