"""Says why a run has its parent, or an invocation its children, and why each rival lost. It only reads."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from agentbar.daemon.derive.links import rows as link_rows
from agentbar.daemon.derive.links import scenes
from agentbar.daemon.derive.links.rows import CallKey, Pair
from agentbar.daemon.derive.links.rules.evidence import weigh
from agentbar.daemon.derive.links.rules.explain import why_lost, why_unmatched
from agentbar.daemon.derive.links.rules.facts import Claim
from agentbar.daemon.derive.links.rules.scripts import invocation_id_of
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


class _Pairing(NamedTuple):
    distance: int
    invocation_id: str
    child_id: str
    parent_id: str
    command: str
    prompt: str
    verdict: Claim | str


def explain_run(db: sqlite3.Connection, run_id: str) -> Explanation:
    pairings = _of_launches(db, link_rows.pairs_of_children(db, link_rows.children(db, [run_id])))
    pairings += [each for each in _of_scripts(db, scenes.calls_around(db, [run_id])) if each.child_id == run_id]
    edge = db.execute("SELECT invocation_id, evidence FROM edges WHERE child_run_id = ?", (run_id,)).fetchone()
    if edge is None:
        rivals = _rivals(db, pairings)
        return Explanation(_why_no_parent(db, run_id, bool(rivals)), rivals)
    pairings += [each for each in _of_invocation(db, edge[0]) if each.child_id != run_id]
    return Explanation(edge[1], _rivals(db, pairings))


def explain_invocation(db: sqlite3.Connection, invocation_id: str) -> Explanation:
    offers = link_rows.offers(db, [invocation_id])
    rivals = _rivals(db, _of_invocation(db, invocation_id))
    count, evidence = db.execute(
        "SELECT count(*), min(evidence) FROM edges WHERE invocation_id = ?", (invocation_id,)
    ).fetchone()
    if count:
        return Explanation(evidence if count == 1 else f"It started {count} runs.", rivals)
    return Explanation(why_unmatched(offers[0], bool(rivals)) if offers else "It is no longer in the index.", rivals)


def _why_no_parent(db: sqlite3.Connection, run_id: str, has_rivals: bool) -> str:
    if db.execute("SELECT 1 FROM link_loops WHERE run_id = ?", (run_id,)).fetchone():
        return "The logs make it its own ancestor, so it is shown without a parent."
    if any(not child.launchable for child in link_rows.children(db, [run_id])):
        return "It is a sub-agent, but the run that started it was not found."
    if has_rivals:
        return "None of the launches around its start fits it, so it counts as started by a person."
    return "No agent was seen launching it, so it counts as started by a person."


def _of_invocation(db: sqlite3.Connection, invocation_id: str) -> list[_Pairing]:
    calls = db.execute("SELECT run_id, event_index FROM invocations WHERE id = ? AND call_number = 0", (invocation_id,))
    scripted = [each for each in _of_scripts(db, calls.fetchall()) if each.invocation_id == invocation_id]
    return scripted + _of_launches(db, link_rows.pairs_of_offers(db, link_rows.offers(db, [invocation_id])))


def _of_launches(db: sqlite3.Connection, pairs: Iterable[Pair]) -> list[_Pairing]:
    return [
        _Pairing(abs(child.started_at - offer.at), offer.id, child.id, offer.run_id, command, child.prompt, verdict)
        for offer, child, sighting in pairs
        if child.id != offer.run_id and child.started_by >= offer.at
        for (command,) in db.execute("SELECT command FROM invocations WHERE id = ?", (offer.id,))
        for verdict in [weigh(offer, child, sighting)]
    ]


def _of_scripts(db: sqlite3.Connection, calls: Iterable[CallKey]) -> list[_Pairing]:
    pairings = []
    for script in filter(None, (scenes.load_script(db, call) for call in calls)):
        verdicts = scenes.verdicts(db, script)
        for child in link_rows.children(db, verdicts):
            id_ = invocation_id_of(script.run_id, script.event_index, child.provider)
            facts = script.run_id, script.command, child.prompt, verdicts[child.id]
            pairings.append(_Pairing(abs(child.started_at - script.at), id_, child.id, *facts))
    return pairings


def _rivals(db: sqlite3.Connection, pairings: list[_Pairing]) -> list[Rival]:
    board = link_rows.board(db)
    rivals = []
    for _, id_, child_id, parent_id, command, prompt, verdict in sorted(pairings, key=lambda each: each[:3]):
        holder = board.holder(child_id)
        # A call that has the run through its launch is no rival of itself as a script.
        if verdict == holder or (holder and holder.parent == parent_id and not _is_launch(db, id_)):
            continue
        reason = why_lost(verdict, board) if isinstance(verdict, Claim) else verdict
        command, prompt = one_line(command, OPENING_LENGTH), one_line(prompt, OPENING_LENGTH)
        rivals.append(Rival(parent_id, id_, command, child_id, prompt, reason))
        if len(rivals) == MAX_RIVALS:
            break
    return rivals


def _is_launch(db: sqlite3.Connection, invocation_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM link_windows WHERE invocation_id = ?", (invocation_id,)).fetchone())
