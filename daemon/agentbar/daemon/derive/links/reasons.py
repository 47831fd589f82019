"""Says why a run has its parent, or an invocation its children, and why each rival lost. It only reads."""

import sqlite3
from functools import partial

from msgspec import Struct

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links.rows import Pair
from agentbar.daemon.derive.links.rules.evidence import weigh
from agentbar.daemon.derive.links.rules.explain import why_lost, why_unmatched
from agentbar.daemon.derive.links.rules.facts import Claim
from agentbar.daemon.derive.links.rules.match import Board
from agentbar.daemon.text import one_line

MAX_RIVALS = 20
OPENING_LENGTH = 200


class Rival(Struct, frozen=True):
    """A pairing that was considered and lost."""

    parent_run_id: str
    invocation_id: str
    command: str
    child_run_id: str
    prompt: str
    reason: str


class Explanation(Struct, frozen=True):
    summary: str
    rivals: list[Rival] = []


def explain_run(db: sqlite3.Connection, run_id: str) -> Explanation:
    pairs = list(link_rows.pairs_of_children(db, link_rows.children(db, [run_id])))
    edge = db.execute("SELECT invocation_id, evidence FROM edges WHERE child_run_id = ?", (run_id,)).fetchone()
    if edge is None:
        rivals = _rivals(db, pairs)
        return Explanation(_why_no_parent(db, run_id, bool(rivals)), rivals)
    pairs += link_rows.pairs_of_offers(db, link_rows.offers(db, [edge[0]]), skipped=[run_id])
    return Explanation(edge[1], _rivals(db, pairs))


def explain_invocation(db: sqlite3.Connection, invocation_id: str) -> Explanation:
    offers = link_rows.offers(db, [invocation_id])
    rivals = _rivals(db, list(link_rows.pairs_of_offers(db, offers)))
    count, evidence = db.execute(
        "SELECT count(*), min(evidence) FROM edges WHERE invocation_id = ?", (invocation_id,)
    ).fetchone()
    if count:
        return Explanation(evidence if count == 1 else f"It started {count} runs.", rivals)
    return Explanation(why_unmatched(offers[0], bool(rivals)) if offers else "It is no longer in the index.", rivals)


def _why_no_parent(db: sqlite3.Connection, run_id: str, has_rivals: bool) -> str:
    if db.execute("SELECT 1 FROM link_loops WHERE run_id = ?", (run_id,)).fetchone():
        return "The logs make it its own ancestor, so it is shown without a parent."
    if any(child.is_subagent for child in link_rows.children(db, [run_id])):
        return "It is a sub-agent, but the run that started it was not found."
    if has_rivals:
        return "None of the launches around its start fits it, so it counts as started by a person."
    return "No agent was seen launching it, so it counts as started by a person."


def _rivals(db: sqlite3.Connection, pairs: list[Pair]) -> list[Rival]:
    board = Board(partial(link_rows.claims_on, db))
    rivals = []
    for offer, child, sighting in sorted(pairs, key=_distance):
        verdict = weigh(offer, child, sighting)
        if child.id == offer.run_id or verdict == board.holder(child.id) or child.started_by < offer.at:
            continue
        reason = why_lost(verdict, board) if isinstance(verdict, Claim) else verdict
        (command,) = db.execute(
            """SELECT command FROM invocations WHERE id = ?
               UNION ALL SELECT max(command) FROM sightings WHERE parent = ? AND event_index = ?""",
            (offer.id, offer.run_id, offer.event_index),
        ).fetchall()[0]
        command, prompt = one_line(command, OPENING_LENGTH), one_line(child.prompt, OPENING_LENGTH)
        rivals.append(Rival(offer.run_id, offer.id, command, child.id, prompt, reason))
        if len(rivals) == MAX_RIVALS:
            break
    return rivals


def _distance(pair: Pair) -> tuple[int, str, str]:
    offer, child, _ = pair
    return abs(child.started_at - offer.at), offer.id, child.id
