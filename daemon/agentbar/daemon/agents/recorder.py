"""What parsers report to: it turns their words into runs, events, usage and invocations, the same way for all."""

import posixpath
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from agentbar.daemon.agents.batch import Batch, Call, CallUpdate, Draft, Memory, Output, Usage
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.model import (
    Event,
    EventKind,
    Gate,
    Invocation,
    InvocationKind,
    Launch,
    Mode,
    OpenCall,
    Session,
    State,
    Tail,
    Tool,
    stable_id,
)
from agentbar.daemon.text import abridge, closing_question, one_line

PREVIEW_LENGTH = 80
SUMMARY_LENGTH = 400
COMMAND_LENGTH = 8_000
MAX_PENDING_CALLS = 200
MAX_CHANGED_FILES = 10_000
MAX_TOKENS = 1 << 40
MAX_TIME = 32_503_680_000_000  # The year 3000.
QUICKEST_AGENT_MS = 500  # A shorter call cannot have run an agent, so its output is never searched for one.

_PROMPT, _THOUGHT, _MESSAGE, _CALL, _RESULT, _NOTE, _APPROVAL, _ENDING = EventKind  # Looking a member up is slow.
_WORK = (_PROMPT, _THOUGHT, _MESSAGE, _CALL)
_SHELL = Tool.SHELL


class Recorder:
    """Collects one source's facts into a batch. An `at` of 0 means the last time seen.

    What comes before a session's first prompt belongs to no run: only its usage is kept.
    """

    tail: Tail
    open_calls: dict[str, OpenCall]
    """The current run's unanswered calls, oldest first. Parsers may change a call's gate."""

    def __init__(self, provider: str, detector: Detector, memory: Memory | None = None) -> None:
        self.provider = provider
        self.memory = memory or Memory()
        self.batch = Batch()
        self.offset = 0
        self._detector = detector
        self.session = Session("")
        """The selected session. Parsers set its fields as they learn them."""
        self.select(self.memory.selected)

    def select(self, session_id: str) -> Session:
        """Make this the session that later facts belong to. A source may switch between several."""
        memory = self.memory
        if session_id not in memory.drafts:
            memory.drafts[session_id] = Draft(memory.next_number(), Session(session_id))
        memory.selected = session_id
        self._enter(memory.drafts[session_id])
        self.session = self._draft.session
        return self.session

    @property
    def in_run(self) -> bool:
        return bool(self._draft.run_id)

    @property
    def ending(self) -> State | None:
        return self.tail.ending

    def begin(self, at: int) -> None:
        """Give the source's own first time. Of two sources with the same run or usage, the earlier one owns it."""
        if not self.memory.born and 0 < at < MAX_TIME:
            self.memory.born = at

    def prompt(self, key: str, at: int, text: str) -> None:
        """Start a run. `key` is the same wherever this prompt is copied, and differs for every other prompt."""
        at = self._time(at)
        self.begin(at)
        memory, session = self.memory, self.session
        self._abandon_calls(at)
        draft = Draft(memory.next_number(), session, stable_id(self.provider, key), at, abridge(text))
        draft.directory, draft.mode, draft.model = session.directory, session.mode, session.model
        memory.drafts[session.id] = draft
        self._enter(draft)
        self._event(_PROMPT, at, text)

    def aside(self, at: int, text: str) -> None:
        """A person's words typed into a running turn."""
        self._event(_PROMPT, at, text)

    def thought(self, at: int, text: str) -> None:
        self._event(_THOUGHT, at, text)

    def message(self, at: int, text: str) -> None:
        """The assistant's text. The last one is the run's answer."""
        if not text or text.isspace():
            return
        at = self._event(_MESSAGE, at, text)
        draft = self._draft
        draft.answer, draft.model = text, draft.model or self.session.model
        self.tail.question = closing_question(text)
        for command, launch in self._detector.mentions(text, self.session.directory):
            call = Call(self.memory.next_number(), draft.number, draft.run_id, draft.event_count - 1, at)
            self._invoke(call, "", InvocationKind.MENTION, command, launch, at).ended_at = at

    def note(self, at: int, text: str) -> None:
        """Something that the agent's program did, such as compacting. It neither ends nor reopens the run."""
        self._event(_NOTE, at, text)

    def approval(self, at: int, text: str) -> None:
        """The log shows that a person was asked to allow something."""
        self._event(_APPROVAL, at, text)

    def wake(self, at: int) -> None:
        """Work goes on with no prompt and nothing to show yet."""
        tail = self.tail
        tail.last_at = max(tail.last_at, self._time(at))
        self._reopen()

    def call(
        self,
        at: int,
        call_id: str,
        name: str,
        text: str,
        tool: Tool = Tool.OTHER,
        gate: Gate = Gate.UNKNOWN,
        files: Sequence[str] = (),
    ) -> None:
        """A tool call. `text` is its command, path or arguments; `files` count as changed if it succeeds."""
        at = self._event(_CALL, at, text, name, call_id)
        draft, memory = self._draft, self.memory
        self.open_calls[call_id] = OpenCall(call_id, name, tool, at, text[:SUMMARY_LENGTH], gate)
        self.tail.question = ""
        memory.calls[call_id] = Call(
            memory.next_number(),
            draft.number,
            draft.run_id,
            draft.event_count - 1,
            at,
            self.offset,
            tool is _SHELL,
            [self._absolute(path) for path in files] if files else [],
        )
        if len(memory.calls) > MAX_PENDING_CALLS:
            self._close(next(iter(memory.calls)), at)

    def command(self, call_id: str, text: str, directory: str = "", *, at: int = 0, guessed: bool = False) -> None:
        """A shell command that an open call runs, in the session's directory unless given. It may run several.

        A `guessed` one was read from code and has WILDCARD for its unknown parts. It may run many
        times, and is dropped when the call ends if a real command has shown a launch by then.
        """
        call = self.memory.calls.get(call_id)
        if call is None:
            return
        place = self.session.directory
        if directory and directory != place:
            place = self._absolute(directory)
        for launch in self._detector.launches(text, place if place.startswith("/") else ""):
            found = replace(launch, repeats=True) if guessed else launch
            invocation = self._invoke(call, call_id, InvocationKind.SHELL, text, found, at or call.at)
            if guessed:
                call.guesses.append(invocation.id)

    def delegate(self, call_id: str, label: str, task: str, child: str = "") -> None:
        """An open call starts a built-in sub-agent, or gives more work to the sub-agent `child`."""
        if call := self.memory.calls.get(call_id):
            prompts = (abridge(task),) if task else ()
            launch = Launch(self.provider, prompts, mode=Mode.SUBAGENT, resumes=child, session_id=child)
            self._invoke(call, call_id, InvocationKind.SUBAGENT, label, launch, call.at)

    def mcp(self, call_id: str, server: str, tool: str, arguments: dict[str, object]) -> None:
        """An open call goes to an MCP server, which may be an agent."""
        call = self.memory.calls.get(call_id)
        launch = self._detector.mcp(server, tool, arguments, self.session.directory)
        if call and launch:
            label = " ".join((f"{server}.{tool}", *launch.prompts))
            call.searched = True
            self._invoke(call, call_id, InvocationKind.MCP, label, launch, call.at)

    def identify(self, call_id: str, child: str) -> None:
        """The agent's own record of which sub-agent an open call started."""
        call = self.memory.calls.get(call_id)
        if call and call.launches:
            self.batch.updates.append(CallUpdate(call.number, child=child))

    def result(self, at: int, call_id: str, text: str, *, failed: bool = False, continues: bool = False) -> None:
        """A call's output. If its work `continues` in the background, more results or `finish` may follow."""
        answered = self.open_calls.pop(call_id, None)
        at = self._event(_RESULT, at, text, "", call_id, failed)
        call = self.memory.calls.get(call_id)
        if call is None:
            return
        if call.searched and text and (call.launches or at - call.at >= QUICKEST_AGENT_MS):
            self.batch.outputs.append(
                Output(call.at, at, call.draft, call_id, call.event_index, call.offset, self.offset, len(text))
            )
        if call.files and not failed:
            self.changed(call.files)
        if not continues:
            self._close(call_id, at, failed)
        elif answered:
            self.tail.background.append(call_id)

    def finish(self, at: int, call_id: str) -> None:
        """A call's work is over, and there is no result to show. The files that it named count as changed."""
        if call := self.memory.calls.get(call_id):
            self.changed(call.files)
            self._close(call_id, self._time(at))

    def changed(self, paths: Iterable[str]) -> None:
        files = self._draft.changed_files
        for path in map(self._absolute, filter(None, paths)):
            if path not in files and len(files) < MAX_CHANGED_FILES:
                files.append(path)

    def usage(
        self,
        key: str,
        at: int,
        model: str,
        uncached: int,
        cache_read: int,
        cache_write: int,
        output: int,
        *,
        cache_write_1h: int = 0,
        secondhand: bool = False,
    ) -> None:
        """One model request's tokens. A `key` counts once over all files, with the largest output seen.

        `cache_write_1h` is part of `cache_write`. A `secondhand` copy counts only if no other file has the key.
        """
        if not 0 < uncached | cache_read | cache_write | output | cache_write_1h < MAX_TOKENS:
            return  # Nothing was used, or a count is negative or absurd.
        draft = self._draft
        if model and not secondhand:
            draft.model = model
        known = self.batch.usage.get((draft.number, key))
        if known is None or output > known.output:
            at = known.at if known else self._time(at)
            self.batch.usage[draft.number, key] = Usage(
                at, model, uncached, cache_read, cache_write, cache_write_1h, output, int(secondhand)
            )

    def end(self, at: int, outcome: State, text: str = "") -> None:
        """The log marks the end of the turn. Work that follows without a prompt reopens the run."""
        tail = self.tail
        at = self._time(at)
        if tail.ending is not outcome or not tail.ending_stated:
            self._event(_ENDING, at, text, outcome.value)
            tail.reason = one_line(text, SUMMARY_LENGTH)
        tail.ending, tail.ending_stated = outcome, True
        self._abandon_calls(at)

    def seems_ended(self, outcome: State = State.COMPLETED, reason: str = "") -> None:
        """In a format with no end marker, the last record looks like the end. It is, unless a call is open."""
        tail = self.tail
        if not tail.open_calls and not tail.ending_stated:
            tail.ending, tail.reason = outcome, reason

    def propose(self, at: int, plan: str) -> None:
        """The turn offers a plan, which a person may be asked to approve once it ends."""
        self.message(at, plan)
        self.tail.proposal = one_line(plan, SUMMARY_LENGTH)

    def _enter(self, draft: Draft) -> None:
        self._draft = self.batch.drafts[draft.number] = draft
        self.tail, self.open_calls = draft.tail, draft.tail.open_calls
        self._events = self.batch.events.setdefault(draft.number, [])

    def _time(self, at: int) -> int:
        if 0 < at < MAX_TIME:
            self.memory.clock = at
            return at
        return self.memory.clock or self.memory.born

    def _reopen(self) -> None:
        tail = self.tail
        tail.ending, tail.ending_stated, tail.reason, tail.proposal = None, False, "", ""

    def _event(
        self, kind: EventKind, at: int, text: str, name: str = "", call_id: str = "", failed: bool = False
    ) -> int:
        """Gives the time at which the event was recorded."""
        if 0 < at < MAX_TIME:
            self.memory.clock = at
        else:
            at = self._time(0)
        draft, tail = self._draft, self.tail
        self._events.append(
            Event(draft.event_count, kind, at, name, call_id, text[:PREVIEW_LENGTH], len(text), failed, self.offset)
        )
        draft.event_count += 1
        if kind is not _NOTE:
            tail.last_kind = kind
            if at > tail.last_at:
                tail.last_at = at
            if tail.ending and kind in _WORK:
                self._reopen()
        return at

    def _absolute(self, path: str) -> str:
        """It stays relative if the session's directory is unknown."""
        return posixpath.normpath(posixpath.join(self.session.directory, path))

    def _invoke(
        self, call: Call, call_id: str, kind: InvocationKind, command: str, launch: Launch, at: int
    ) -> Invocation:
        call.launches += 1
        invocation_id = stable_id(call.run_id, call_id, call.event_index, call.launches, launch.target, command)
        invocation = Invocation(
            invocation_id, call.run_id, kind, command[:COMMAND_LENGTH], call_id, call.event_index, at, launch
        )
        self.batch.invocations.append((call, invocation))
        return invocation

    def _close(self, call_id: str, at: int, failed: bool = False) -> None:
        call = self.memory.calls.pop(call_id, None)
        tail = self.tail
        tail.open_calls.pop(call_id, None)
        if tail.background and call_id in tail.background:
            tail.background.remove(call_id)
        if call and call.launches:
            dropped = call.guesses if call.launches > len(call.guesses) else []
            self.batch.updates.append(CallUpdate(call.number, max(at, call.at, 1), failed, dropped=dropped))

    def _abandon_calls(self, at: int) -> None:
        for call_id in list(self.open_calls):
            self._close(call_id, at)


class Quoter(Recorder):
    """Keeps the whole text of each event, to read it back on demand."""

    def __init__(self, provider: str, detector: Detector) -> None:
        super().__init__(provider, detector)
        self.quotes: list[Quote] = []

    def _event(
        self, kind: EventKind, at: int, text: str, name: str = "", call_id: str = "", failed: bool = False
    ) -> int:
        self.quotes.append(Quote(self.offset, kind, call_id, text))
        return super()._event(kind, at, text, name, call_id, failed)


class Quote(Struct):
    offset: int
    kind: EventKind
    call_id: str
    text: str
