"""Finds agent launches in shell and JavaScript text. Pure."""
