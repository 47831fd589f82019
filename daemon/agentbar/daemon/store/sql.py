"""Pieces of SQL that several queries share."""

from collections.abc import Iterable

from msgspec import json

ANY_OF = "IN (SELECT value FROM json_each(?))"
"""Takes an `array`, of any length."""

SENIORITY = f"iif(sources.born, sources.born, {1 << 62}), -sources.rank, sources.name, sources.folder"
"""Orders sources by their claim to what they share. A fork names no original, but begins later."""


def array(values: Iterable[object]) -> str:
    return json.encode(list(values)).decode()
