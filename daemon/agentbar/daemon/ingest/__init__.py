"""What to read next, and the one thread that writes."""
