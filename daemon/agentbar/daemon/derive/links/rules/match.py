"""Decides between claims, jointly.

The result is what taking all claims best first would give, where a claim wins if its run and its launch
are both still free. That matching is the only one in which no losing claim beats the holders of both its
ends, so it can be repaired from wherever something changed, and the order of changes cannot matter.
"""

import heapq
from collections.abc import Callable, Iterable

from agentbar.daemon.derive.links.rules.facts import Claim

Order = tuple[tuple[int, ...], int, int, str, str, str]


def order(claim: Claim) -> Order:
    """Best first, then earliest. Of two scripts that show the same run, the inner one started it."""
    launch_at = -claim.launch_at if claim.hidden else claim.launch_at
    worse = tuple([-part for part in claim.grade])
    return worse, claim.child_at, launch_at, claim.child, claim.invocation, claim.parent


class Board:
    """The claims, loaded as far as needed. An end is the id of a run, or of a launch that starts one child."""

    def __init__(self, load: Callable[[str], list[tuple[Claim, bool]]]) -> None:
        """`load` gives the claims on an end, and whether each had won."""
        self._load = load
        self._claims: dict[str, list[Claim]] = {}
        self._holders: dict[str, Claim | None] = {}

    def claims(self, end: str) -> list[Claim]:
        if end not in self._claims:
            loaded = self._load(end)
            self._claims[end] = [claim for claim, _ in loaded]
            self._holders.setdefault(end, next((claim for claim, won in loaded if won), None))
        return self._claims[end]

    def holder(self, end: str) -> Claim | None:
        if end not in self._holders:
            self.claims(end)
        return self._holders[end]

    def settle(self, ends: Iterable[str]) -> set[str]:
        """Repair the matching after the claims on these ends changed. Returns every end that was affected."""
        affected = set(ends)
        queue = [(order(claim), claim) for claim in {claim for end in affected for claim in self.claims(end)}]
        heapq.heapify(queue)
        while queue:
            place, claim = heapq.heappop(queue)
            holders = {holder for end in claim.ends if (holder := self.holder(end))}
            wins = all(place <= order(holder) for holder in holders) and not self.relayed(claim)
            if wins == (claim in holders):
                continue
            taken = dict.fromkeys(claim.ends if wins else (), claim)
            freed = {end for loser in (holders if wins else [claim]) for end in loser.ends} - taken.keys()
            self._holders |= dict.fromkeys(freed) | taken
            affected |= freed | taken.keys()
            for rival in {rival for end in freed for rival in self.claims(end)}:
                heapq.heappush(queue, (order(rival), rival))
        return affected

    def relayed(self, claim: Claim) -> bool:
        """The call only shows the run because one of its own children launched it and passed the output on."""
        if claim.grade.prompt or not claim.invocation:
            return False
        return any(
            (outer.parent, outer.event_index) == (claim.parent, claim.event_index)
            for inner in self.claims(claim.child)
            if inner.parent != claim.parent and inner.grade.real and _specific(inner)
            for outer in self.claims(inner.parent)
        )

    def ambiguous(self, winner: Claim) -> bool:
        """An equal claim would give some run another parent, and lost only by coming later."""
        return any(
            rival.grade == winner.grade and self._would_differ(rival, winner) and not self._outranked(rival)
            for end in winner.ends
            for rival in self.claims(end)
        )

    def concerned(self, ends: set[str]) -> set[str]:
        """The runs whose edge may read differently now that these ends were affected."""
        near = ends | {other for end in ends for claim in self.claims(end) for other in claim.ends}
        return {holder.child for end in near if (holder := self.holder(end))}

    def _would_differ(self, rival: Claim, winner: Claim) -> bool:
        holder = winner if rival.child == winner.child else self.holder(rival.child)
        return holder is None or holder.parent != rival.parent

    def _outranked(self, claim: Claim) -> bool:
        holders = [holder for end in claim.ends if (holder := self.holder(end))]
        return any(holder.grade > claim.grade for holder in holders) or self.relayed(claim)


def _specific(claim: Claim) -> bool:
    return bool(claim.grade.id or claim.grade.prompt or claim.grade.answer)
