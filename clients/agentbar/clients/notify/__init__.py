"""Tells a person of the daemon's transitions: on the desktop, in a terminal, or through their own command."""
