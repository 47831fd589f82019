"""Who launched whom: the tables and queries around the rules."""
