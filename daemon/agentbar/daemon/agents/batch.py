"""What a recorder hands to the index, and what it remembers between two reads of a source."""

from msgspec import Struct, field

from agentbar.daemon.model import Event, Invocation, Mode, Session, Tail


class Draft(Struct):
    """One source's copy of a run, so far. With no `run_id` it holds what precedes a session's first prompt."""

    number: int
    session: Session
    run_id: str = ""
    started_at: int = 0
    prompt: str = ""
    directory: str = ""
    mode: Mode = Mode.UNKNOWN
    model: str = ""
    answer: str = ""
    event_count: int = 0
    changed_files: list[str] = field(default_factory=list)
    tail: Tail = field(default_factory=Tail)


class Call(Struct, array_like=True, gc=False):
    """A tool call whose work is not over."""

    number: int
    draft: int
    run_id: str
    event_index: int
    at: int
    offset: int = 0
    searched: bool = False  # Its output may identify a child.
    files: list[str] = field(default_factory=list)
    launches: int = 0
    guesses: list[str] = field(default_factory=list)


class CallUpdate(Struct):
    """News about the invocations of an earlier call."""

    number: int
    ended_at: int = 0
    failed: bool = False
    child: str = ""
    dropped: list[str] = field(default_factory=list)


class Output(Struct, gc=False):
    """Where a command's output stands in the log, so that it can be searched once a child turns up."""

    started_at: int
    at: int
    draft: int
    call_id: str
    event_index: int
    call_offset: int
    offset: int
    length: int


class Usage(Struct, array_like=True, gc=False):
    """One model request. Stored by position, so new fields go last, with a default."""

    at: int
    model: str
    uncached: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    secondhand: int


class Batch(Struct):
    """What one read of a source added. Drafts are keyed by their number."""

    drafts: dict[int, Draft] = field(default_factory=dict)
    events: dict[int, list[Event]] = field(default_factory=dict)
    usage: dict[tuple[int, str], Usage] = field(default_factory=dict)
    invocations: list[tuple[Call, Invocation]] = field(default_factory=list)
    updates: list[CallUpdate] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)


class Memory(Struct):
    """Saved with the source's offset."""

    selected: str = ""
    drafts: dict[str, Draft] = field(default_factory=dict)  # Each session's latest.
    calls: dict[str, Call] = field(default_factory=dict)
    born: int = 0
    clock: int = 0
    counter: int = 0

    def next_number(self) -> int:
        self.counter += 1
        return self.counter
