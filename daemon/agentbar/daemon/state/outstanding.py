"""Launches that keep a request going after its turn has ended, though no child is seen at work."""

from collections.abc import Sequence

from agentbar.daemon.model import Presence, Run, State, Verdict
from agentbar.daemon.state.classify import Limits, is_recent

HANDOVER_MS = 30_000  # For a detached child to write its log, and for a parent to hear that its child has ended.


def outstanding_launch(
    run: Run, children: Sequence[Run], presence: Presence, now: int, limits: Limits
) -> Verdict | None:
    """Every hold runs out, since a launch may be a watcher that never ends."""
    tail = run.tail
    if not (tail.awaited and run.latest and tail.ending is State.COMPLETED) or presence.alive is False:
        return None
    for call_id, launched_at in tail.awaited.items():
        reports_back = call_id in tail.background
        sure = reports_back and bool(presence.alive)
        ends = [child.tail.last_at for child in children if child.origin and child.origin.call_id == call_id]
        if ends:
            holds = reports_back and is_recent(max(ends), now, HANDOVER_MS)
        elif reports_back:
            holds = is_recent(tail.last_at, now, limits.open_call if sure else limits.fresh)
        else:
            holds = is_recent(launched_at, now, HANDOVER_MS)
        if holds:
            return Verdict(State.RUNNING, not sure, "Its turn has ended, but a launch has not reported back.")
    return None
