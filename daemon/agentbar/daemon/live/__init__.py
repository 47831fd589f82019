"""Joins the index with what the system says of the agents' processes, as time passes."""
