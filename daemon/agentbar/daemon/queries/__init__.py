"""What the API asks of the index."""
