"""What the linker knows of a possible child, of a launch, and of the two together."""

from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from agentbar.daemon.model import InvocationKind, Launch, Mode

MINUTE = 60_000
SLACK = 1_000  # Two programs stamp their records at slightly different points.
EXIT_TIME = 5_000  # From a child's last record to the return of the call that waited for it.
LOOK_BACK = 12 * 60 * MINUTE  # No child is sought later than this after its call began.


def to_the_minute(provider: str, at: int) -> bool:
    """Cursor's transcripts round their times down."""
    return provider == "cursor" and at % MINUTE == 0


class Child(Struct, frozen=True, gc=False):
    """A run, as far as it matters to who started it."""

    id: str
    provider: str
    session_id: str
    first: bool  # In its session.
    mode: Mode
    parent_session: str
    parent_call: str
    inline: bool  # A sub-agent logged in its parent's file, so that `parent_session` comes from no id.
    directory: str
    started_at: int
    ended_at: int  # 0 until it ends.
    prompt: str
    answer: str  # Empty until it ends.

    @property
    def started_by(self) -> int:
        """The latest that it can have started."""
        rounded = self.started_at and to_the_minute(self.provider, self.started_at)
        return self.started_at + MINUTE - 1 if rounded else self.started_at

    @property
    def is_subagent(self) -> bool:
        return self.mode is Mode.SUBAGENT or bool(self.parent_session)


class Offer(Struct, frozen=True, gc=False):
    """An invocation, with the run that made it."""

    id: str
    kind: InvocationKind
    run_id: str
    provider: str
    session_id: str
    parent_session: str
    call_id: str
    event_index: int
    at: int
    ended_at: int
    failed: bool
    launch: Launch
    hidden: bool = False  # No launch is in sight: only the output can show that the command ran an agent.


class Echo(IntEnum):
    """How much of a child's answer an output holds."""

    NONE = 0
    FAINT = 1  # It could be chance, so it only breaks ties.
    PART = 2
    WHOLE = 3


class Sighting(NamedTuple):
    """What the output of a call shows of a run that started during it."""

    named: bool = False
    echo: Echo = Echo.NONE


class Grade(NamedTuple):
    """How well a launch fits a child. Earlier fields count first, and more is better."""

    id: int = 0
    real: int = 1  # Not a mention.
    prompt: int = 0
    answer: int = 0
    directory: int = 0
    timing: int = 0
    wording: int = 0
    ending: int = 0  # The call returned as the run ended.


class Claim(Struct, frozen=True, array_like=True, gc=False):
    """A pairing that nothing contradicts."""

    child: str
    parent: str
    invocation: str  # Empty for a sub-agent that names its parent but no call.
    event_index: int
    grade: Grade
    child_at: int
    launch_at: int
    exclusive: bool  # Its launch starts one child.
    hidden: bool
    confirmed: bool
    evidence: str

    @property
    def ends(self) -> tuple[str, ...]:
        """The ids of what it needs for itself alone."""
        return (self.child, self.invocation) if self.exclusive else (self.child,)
