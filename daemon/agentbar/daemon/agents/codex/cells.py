"""Follows a script through its commands, to tell when it reaches one that needs approval.

The rollout shows only when a command ends. A script also goes on without that, once it has waited long enough.
"""

from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from agentbar.daemon.model import Gate, OpenCall

UNKNOWN_MARK, PATCH_MARK = -1, -2


class Step(Struct, array_like=True, gc=False):
    mark: int  # The checksum of its command.
    stage: int
    patience: int  # How long the script waits for it.
    asks: str  # What a person would be asked to allow, if anything.
    done: bool = False


class Cell(Struct, array_like=True, gc=False):
    steps: list[Step]  # From the current stage on.
    since: int  # When that stage began.
    open_ended: bool  # A step that asks may run any number of times.

    def ended(self, mark: int, at: int, asked_at: int, began_at: int) -> None:
        waiting = [step for step in self.steps if not step.done]
        found = [step for step in waiting if step.mark == mark] or [
            step for step in waiting if step.mark == UNKNOWN_MARK
        ]
        if not found:
            return
        step = found[0]
        step.done = True
        if all(other.done for other in self.steps if other.stage == step.stage):
            self.steps = [other for other in self.steps if other.stage > step.stage]
            self.since = min(at, (began_at or at) + step.patience)
        elif step.stage > self.steps[0].stage:
            self.steps = [other for other in self.steps if other.stage >= step.stage]
            self.since = asked_at or at

    def describe(self, call: OpenCall) -> None:
        """Make the call that waits on the script stand for its next approval."""
        if all(step.done for step in self.steps if step.asks):
            call.gate, call.approvals = Gate.UNKNOWN if self.open_ended else Gate.CLEAR, ()
            call.at = min(call.at, self.since)
            return
        approvals, delay = [], 0
        for _, group in groupby(self.steps, attrgetter("stage")):
            stage = list(group)
            for step in filter(attrgetter("asks"), stage):
                approvals.append((step.asks, delay))
                delay = 0
            delay += max(step.patience for step in stage)
        call.gate, call.approvals = Gate.LIKELY, tuple(approvals)
        call.summary, call.at = approvals[0][0], self.since + approvals[0][1]
