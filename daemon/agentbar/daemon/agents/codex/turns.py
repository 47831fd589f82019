"""Maps Codex's turns to runs. A turn is marked before its prompt is known, and some turns never get one."""

from msgspec import Struct
from msgspec.structs import replace

from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.model import EventKind, Gate, State, Tail, Tool, stable_id

UUID_LENGTH = 36


class Turns(Struct, omit_defaults=True):
    lineage: str = ""  # The thread whose numbering of prompts this file follows.
    prompts: int = 0
    key: str = ""  # Of the current turn, and the same in every copy of it.
    open: bool = False
    underway: bool = False  # It has a prompt or a call, so more text joins it.
    review: str = ""  # The call that stands for a review, whose own thread's turn is echoed in this one.
    before: Tail | None = None  # How the latest run stood when this turn began.

    def start(self, at: int, turn_id: str, out: Recorder) -> None:
        if self.review:
            return
        if self.open and self.underway:
            out.end(out.tail.last_at, State.INTERRUPTED)
            out.tail.reason = "The next turn began before this one ended"
        self.key = turn_id if len(turn_id) >= UUID_LENGTH else ""  # Some versions number their turns.
        self.before = self.before or replace(out.tail, open_calls={}, background=[])
        self.open, self.underway = True, False
        out.wake(at)

    def prompt(self, at: int, text: str, out: Recorder) -> None:
        if self.review or (self.open and self.underway):
            out.aside(at, text)
            return
        self._restore(out)
        if not (self.open and self.key):
            self.key = stable_id(self.lineage or out.session.id, self.prompts, text)
        self.prompts += 1
        self.underway = True
        out.prompt(self.key, at, text)

    def work(self) -> None:
        self.underway, self.before = True, None

    def start_review(self, at: int, subject: str, out: Recorder) -> None:
        self.prompt(at, f"Review {subject}".strip(), out)
        self.review = f"review:{self.key}"
        out.call(at, self.review, "review", subject, Tool.AGENT, Gate.CLEAR)
        out.delegate(self.review, "review", "")

    def end_review(self, at: int, out: Recorder) -> None:
        out.finish(at, self.review)
        self.review = ""

    def complete(self, at: int, out: Recorder, *, unanswered: bool) -> None:
        last = out.tail.last_kind
        if not self.underway and self.before and last is not EventKind.MESSAGE:
            self._restore(out)  # Compaction or the user's own command changes no outcome.
        elif out.ending is State.FAILED:
            pass
        elif unanswered and out.in_run and last in (EventKind.PROMPT, EventKind.TOOL_RESULT) and not out.open_calls:
            out.seems_ended(State.FAILED, "The turn ended with no answer, and this version does not record errors")
        else:
            out.end(at, State.COMPLETED)
        self._close()

    def stop(self, at: int, outcome: State, reason: str, out: Recorder) -> None:
        out.end(at, outcome, reason)
        self._close()

    def _close(self) -> None:
        self.open, self.underway, self.review, self.before = False, False, "", None

    def _restore(self, out: Recorder) -> None:
        """The turn that woke the latest run was no part of it after all."""
        if before := self.before:
            tail = out.tail
            tail.last_at, tail.ending, tail.ending_stated = before.last_at, before.ending, before.ending_stated
            tail.reason, tail.proposal = before.reason, before.proposal
        self.before = None
