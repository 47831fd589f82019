"""Weighs launches against runs. Pure."""
