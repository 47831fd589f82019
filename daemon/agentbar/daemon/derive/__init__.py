"""What is worked out from the facts. All of it can be dropped and made again, with no log."""
