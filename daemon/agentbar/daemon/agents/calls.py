"""The recorder's first half: tool calls, the agents that they launch, and where their output stands."""

import posixpath
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.model import (
    Edit,
    EventKind,
    Invocation,
    InvocationKind,
    Launch,
    Mode,
    OpenCall,
    Session,
    Tail,
    stable_id,
)
from agentbar.daemon.text import abridge

COMMAND_LENGTH = 8_000
QUICKEST_AGENT_MS = 500  # A shorter call cannot have run an agent, so its output is never searched for one.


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


class CallBatch(Struct):
    invocations: list[tuple[Call, Invocation]] = field(default_factory=list)
    updates: list[CallUpdate] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)


class CallMemory(Struct):
    calls: dict[str, Call] = field(default_factory=dict)
    counter: int = 0

    def next_number(self) -> int:
        self.counter += 1
        return self.counter

    def forget(self, run_ids: set[str]) -> None:
        self.calls = {key: call for key, call in self.calls.items() if call.run_id not in run_ids}


class CallRecorder:
    provider: str
    memory: CallMemory
    batch: CallBatch
    session: Session
    tail: Tail
    offset: int
    _detector: Detector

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

    def delegate(self, call_id: str, label: str, task: str, child: str = "", *, many: bool = False) -> None:
        """An open call starts a built-in sub-agent, or `many`, or gives more work to the sub-agent `child`."""
        if call := self.memory.calls.get(call_id):
            prompts = (abridge(task),) if task else ()
            launch = Launch(self.provider, prompts, mode=Mode.SUBAGENT, resumes=child, session_id=child, repeats=many)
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

    def pending(self, call_id: str) -> None:
        """An open call may await approval, and the log will say when it has `started`. Say so before its command."""

    def started(self, at: int, call_id: str) -> None:
        """The log shows when an open call began its work, after any wait for approval."""

    def hook(self, at: int, name: str, command: str, output: str = "", *, started_at: int = 0) -> None:
        """A hook fired in the current run and ended `at`. Its command may be unknown."""
        at = self._event(EventKind.SYSTEM_NOTE, at, f"{name} hook: {command}".removesuffix(": "))
        call = self._last_event_as_call(started_at or at)
        for launch in self._detector.launches(command, self.session.directory):
            self._invoke(call, "", InvocationKind.SHELL, command, launch, call.at).ended_at = at

    def _event(self, kind: EventKind, at: int, text: str) -> int:
        raise NotImplementedError

    def _last_event_as_call(self, at: int) -> Call:
        raise NotImplementedError

    def _said(self, at: int, text: str) -> None:
        for command, launch in self._detector.mentions(text, self.session.directory):
            self._invoke(self._last_event_as_call(at), "", InvocationKind.MENTION, command, launch, at).ended_at = at

    def _edited(self, call_id: str, edits: Sequence[Edit]) -> None:
        """A call writes files, which a later command may run."""

    def _answered(
        self,
        call: Call,
        call_id: str,
        at: int,
        text: str,
        asked: OpenCall | None = None,
        failed: bool = False,
        continues: bool = False,
    ) -> None:
        if call.searched and text and (call.launches or at - call.at >= QUICKEST_AGENT_MS):
            self.batch.outputs.append(
                Output(call.at, at, call.draft, call_id, call.event_index, call.offset, self.offset, len(text))
            )

    def _closed(self, call: Call, call_id: str, at: int, failed: bool) -> None:
        if call.launches:
            dropped = call.guesses if call.launches > len(call.guesses) else []
            self.batch.updates.append(CallUpdate(call.number, max(at, call.at, 1), failed, dropped=dropped))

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
