"""Sums up each session, and finds each run's repository."""

import re
import sqlite3
from functools import lru_cache

from msgspec import Struct, msgpack
from msgspec.structs import astuple

from agentbar.daemon.derive.repositories import Place, Repositories
from agentbar.daemon.model import Mode
from agentbar.daemon.store.changes import Changes
from agentbar.daemon.store.sql import ANY_OF, array
from agentbar.daemon.text import one_line

TITLE_LENGTH = 200
PATH_LENGTH = 4_096

# A greeting, an assent, thanks, a bare request to commit, a choice from a list, a bare slash command or an
# attachment's placeholder.
_SAYS_NOTHING = re.compile(
    r"\W*(?:h[ie]y?|hello|y(?:es)?|no|ok(?:ay)?|go(?: on| ahead)?|continue|proceed|do it|thanks|thank you"
    r"|はい|好的?|继续|commit(?: this| it| that)?(?: and push)?|warmup|\d+|\[image[^]]*)?\W*"
    r"|/[\w:-]+",
    re.IGNORECASE,
)


class _Origin(Struct, gc=False):
    """The part of a stored session that places it."""

    repository: str = ""
    remote: str = ""


class _Ending(Struct, gc=False):
    """The like, of a stored tail."""

    ending: str | None = None


_decode_origin = msgpack.Decoder(_Origin).decode
_decode_ending = msgpack.Decoder(_Ending).decode


def place(db: sqlite3.Connection, changes: Changes) -> None:
    """Give each changed run its place, its repository and its ending."""
    rows = db.execute(
        f"""SELECT runs.id, runs.directory, runs.branch, session, tail, place_id, ending FROM runs
        JOIN sessions ON source_id = owner_id >> 32 AND sessions.id = runs.session_id
        JOIN copies ON copies.id = copy_id WHERE runs.id {ANY_OF}""",
        (array(changes.runs),),
    ).fetchall()
    known: dict[Place, tuple[int, str]] = {}
    moves, redraw, vacated = [], False, bool(changes.removed_copies)
    for run_id, directory, branch, session, tail, old_place, old_ending in rows:
        origin = _decode_origin(session)
        where = _place(directory[:PATH_LENGTH], origin.repository[:PATH_LENGTH], origin.remote[:PATH_LENGTH], branch)
        if where not in known:
            redraw |= bool(db.execute(_ADD_PLACE, astuple(where)).rowcount)
            known[where] = db.execute(_FIND_PLACE, astuple(where)).fetchone()
        (place_id, repository), ending = known[where], _decode_ending(tail).ending or ""
        if (place_id, ending) != (old_place, old_ending):
            moves.append((place_id, repository, ending, run_id))
            vacated |= old_place not in (0, place_id)
    db.executemany("UPDATE runs SET place_id = ?, repository = ?, ending = ? WHERE id = ?", moves)
    if vacated:
        empty = "DELETE FROM places WHERE NOT EXISTS (SELECT 1 FROM runs WHERE place_id = places.id)"
        redraw |= bool(db.execute(empty).rowcount)
    if redraw:
        _find_repositories(db, changes)


def update(db: sqlite3.Connection, changes: Changes) -> None:
    renewed = changes.sessions | changes.described
    for provider, session_id in renewed:
        _summarise(db, provider, session_id)
    grown = db.execute(f"SELECT DISTINCT provider, session_id FROM runs WHERE id {ANY_OF}", (array(changes.runs),))
    db.executemany(
        """UPDATE session_summaries
        SET last_at = (SELECT max(last_at) FROM runs WHERE session_id = ?2 AND +provider = ?1)
        WHERE provider = ?1 AND session_id = ?2""",
        set(grown) - renewed,
    )


_place = lru_cache(maxsize=64)(Place.of)
_ADD_PLACE = "INSERT OR IGNORE INTO places (directory, stated, remote, branch) VALUES (?, ?, ?, ?)"
_FIND_PLACE = "SELECT id, repository FROM places WHERE (directory, stated, remote, branch) = (?, ?, ?, ?)"


def _find_repositories(db: sqlite3.Connection, changes: Changes) -> None:
    """One new place can change what others belong to."""
    rows = db.execute("SELECT id, top, repository, directory, stated, remote, branch FROM places").fetchall()
    places = [Place(*row[3:]) for row in rows]
    repositories = Repositories(places)
    for (place_id, top, repository, *_), where in zip(rows, places, strict=True):
        found = repositories.checkout(where)
        if (found.top, found.repository) != (top, repository):
            db.execute(
                "UPDATE places SET top = ?, repository = ? WHERE id = ?", (found.top, found.repository, place_id)
            )
            moved = "UPDATE runs SET repository = ? WHERE place_id = ? RETURNING request_id"
            changes.requests.update(request_id for (request_id,) in db.execute(moved, (found.repository, place_id)))


def _summarise(db: sqlite3.Connection, provider: str, session_id: str) -> None:
    key = (session_id, provider)
    runs = db.execute(
        "SELECT id, copy_id, title, mode, last_at FROM runs WHERE session_id = ? AND +provider = ? ORDER BY number", key
    ).fetchall()
    if not runs:
        db.execute("DELETE FROM session_summaries WHERE session_id = ? AND provider = ?", key)
        return
    ids, copy_ids, titles, modes, times = zip(*runs, strict=True)
    own = one_line(next(filter(None, reversed(titles)), ""), TITLE_LENGTH)
    row = (*key, own or _first_real_prompt(db, copy_ids), own, modes[0] == Mode.SUBAGENT, ids[-1], max(times))
    db.execute("REPLACE INTO session_summaries VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _first_real_prompt(db: sqlite3.Connection, copy_ids: tuple[int, ...]) -> str:
    first = ""
    for copy_id in copy_ids:
        (whole,) = db.execute("SELECT prompt FROM copies WHERE id = ?", (copy_id,)).fetchone()
        prompt = one_line(whole, TITLE_LENGTH)
        if not _SAYS_NOTHING.fullmatch(prompt):
            return prompt
        first = first or prompt
    return first
