"""Reads a Claude Code transcript. One file can span versions, so each line is judged by its shape."""

from pathlib import Path
from typing import Self

from msgspec import Struct, field

from agentbar.daemon.agents.background import NOTIFICATION, notify
from agentbar.daemon.agents.claude.records import Message, Record, Relayed, Usage, decode, text_in
from agentbar.daemon.agents.claude.speech import Speech, classify, command_line, spoken
from agentbar.daemon.agents.claude.titles import Titles
from agentbar.daemon.agents.claude.tools import Tools
from agentbar.daemon.agents.descriptor import LineParser, parse_time
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.agents.strings import at_least, tagged
from agentbar.daemon.model import Mode, State

FIRST_WITH_STATUS_FILE = (2, 1, 358)  # Earlier versions may write one, but none is known to.
SIDECHAIN_MEMORY = 32

_CONVERSATION = frozenset({"user", "assistant", "system", "attachment", "progress"})
_TITLES = frozenset({"custom-title", "ai-title", "summary"})
_BOOKKEEPING = frozenset(
    {
        *("agent-name", "api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch"),
        *("cost-state", "declined-call", "file-history-snapshot", "last-prompt", "mode", "queue-operation"),
        "tools-used",
    }
)
_HOUSEKEEPERS = ("aside_question-", "acompact-", "aprompt_suggestion-")


class Command(Struct):
    """A slash command that starts a run if the model replies."""

    key: str
    at: int
    offset: int
    text: str


class ClaudeParser(LineParser, omit_defaults=True):
    session_id: str = ""
    is_subagent: bool = False
    housekeeping: bool = False  # A side request of the program's, such as /btw. Only its tokens count.
    command: Command | None = None
    next_is_local: bool = False
    counted_id: str | None = None  # Each line of a response repeats its usage.
    counted: Usage | None = None
    sidechains: dict[str, list[str]] = field(default_factory=dict)  # The latest lines of each inline sub-agent.
    tools: Tools = field(default_factory=Tools)
    titles: Titles = field(default_factory=Titles)

    @classmethod
    def start(cls, path: Path, context: str, out: Recorder) -> Self:
        session = out.select(path.stem.removeprefix("agent-"))
        is_subagent = session.id != path.stem
        if is_subagent:
            session.mode, session.parent_call = Mode.SUBAGENT, context
        return cls(session.id, is_subagent, is_subagent and session.id.startswith(_HOUSEKEEPERS))

    def feed(self, line: bytes, out: Recorder) -> bool:
        record = decode(line)
        kind = record.type
        if not out.memory.born and (at := parse_time(record.timestamp)):
            # A file that opens with copied lines has their times, and must not tie with the original.
            is_copy = self.is_subagent or record.forked_from is not None or record.session_id != self.session_id
            out.begin(at + is_copy)
        if kind in _CONVERSATION:
            self._converse(record, out)
        elif kind == "call-started":
            self.tools.started(record.tool_use_id, out)
        elif kind == "permission-mode":
            self.tools.permission_mode = record.permission_mode
        elif kind in _TITLES:
            self.titles.offer(record, out.select(self.session_id))
        else:
            return kind in _BOOKKEEPING
        return True

    def _converse(self, record: Record, out: Recorder) -> None:
        session = out.session
        if record.is_sidechain or self.is_subagent or session.id != self.session_id or not session.directory:
            self._select(record, out)
        # Versions that name their entry point write no summaries.
        if not record.entrypoint and out.session.id == self.session_id:
            self.titles.saw(record.uuid, out.session)
        kind, message, at = record.type, record.message, parse_time(record.timestamp)
        if self.housekeeping:
            if message:
                self._count(message, record.uuid, at, out, secondhand=True)
        elif kind == "assistant" and message:
            self._assistant(record, message, at, out)
        elif kind == "user" and message:
            self._user(record, message, at, out)
        elif kind == "system":
            self._system(record, at, out)
        elif kind == "progress":
            self._progress(record, at, out)
        elif record.attachment and record.attachment.type == "queued_command":
            text = spoken(record.attachment.prompt)
            if record.attachment.command_mode == "task-notification" or text.startswith(NOTIFICATION):
                notify(text, self.tools.tasks, at, out)
            else:
                out.aside(at, text)

    def _select(self, record: Record, out: Recorder) -> None:
        session = out.session
        if self.is_subagent:
            session.parent_session = session.parent_session or record.session_id
        elif record.is_sidechain:
            session = out.select(record.agent_id or self._sidechain(record))
            session.mode, session.parent_session = Mode.SUBAGENT, self.session_id
        else:
            session = out.select(self.session_id)
        if not session.directory:
            session.directory = record.cwd

    def _sidechain(self, record: Record) -> str:
        """Version 1.0 interleaves sub-agents in the main file. Each is named after its first line."""
        root = next((root for root, lines in self.sidechains.items() if record.parent_uuid in lines), record.uuid)
        self.sidechains[root] = [*self.sidechains.get(root, ())[-SIDECHAIN_MEMORY:], record.uuid]
        return root

    def _user(self, record: Record, message: Message, at: int, out: Recorder) -> None:
        content, answers_call = message.content, False
        if isinstance(content, list):
            rest = []
            for block in content:
                if block.type == "tool_result":
                    self.tools.result(block, record, at, out)
                    answers_call = True
                else:
                    rest.append(block)
            if not rest:
                return
            content = rest
        text = spoken(content)
        speech = classify(record, text)
        # Text beside a result is no prompt, but for the task of a sub-agent that inherits its parent's last call.
        if not answers_call or speech is Speech.INTERRUPT or (self.is_subagent and not out.in_run):
            self._speak(speech, record, text, at, out)

    def _speak(self, speech: Speech, record: Record, text: str, at: int, out: Recorder) -> None:
        if speech is Speech.CONTEXT:
            return
        is_local, self.next_is_local = self.next_is_local, speech is Speech.CAVEAT
        self.command = None
        key = f"{record.uuid or self.session_id} {record.timestamp}"
        if speech is Speech.PROMPT or (speech is Speech.MACHINE and self._is_task(text, out)):
            self._describe(record, out)
            if text != "Warmup" or out.session.mode is not Mode.SUBAGENT:
                self._prompt(key, at, text, out)
        elif speech is Speech.COMMAND and not is_local:
            self._describe(record, out)
            self.command = Command(key, at, out.offset, command_line(text))
        elif speech is Speech.INTERRUPT and out.ending is not State.FAILED:
            out.end(at, State.INTERRUPTED, text.strip("[]"))
        elif speech is Speech.NOTIFICATION:
            notify(text, self.tools.tasks, at, out)
        elif speech is Speech.SHELL:
            out.note(at, "! " + tagged(text, "bash-input"))
        elif speech is Speech.MACHINE:
            out.note(at, text)
            out.wake(at)

    def _is_task(self, text: str, out: Recorder) -> bool:
        """Whether a machine's words open a session, or give a finished sub-agent more to do."""
        is_idle = not out.in_run or (self.is_subagent and out.ending is not None)
        return is_idle and not text.startswith("Stop hook feedback:")

    def _describe(self, record: Record, out: Recorder) -> None:
        session, entrypoint = out.session, record.entrypoint
        self.tools.permission_mode = record.permission_mode or self.tools.permission_mode
        session.leaves_presence = entrypoint in ("cli", "sdk-cli") and at_least(record.version, FIRST_WITH_STATUS_FILE)
        if entrypoint and session.mode is not Mode.SUBAGENT:
            session.mode = Mode.HEADLESS if entrypoint.startswith(("sdk", "mcp")) else Mode.INTERACTIVE

    def _prompt(self, key: str, at: int, text: str, out: Recorder) -> None:
        if out.session.id == self.session_id:
            self.sidechains.clear()
        out.prompt(key, at, text)

    def _assistant(self, record: Record, message: Message, at: int, out: Recorder) -> None:
        if message.model == "<synthetic>" and not record.is_api_error_message:
            return
        if self.command and out.session.id == self.session_id:
            command, self.command, offset = self.command, None, out.offset
            out.offset = command.offset
            self._prompt(command.key, command.at, command.text, out)
            out.offset = offset
        if record.is_api_error_message:
            out.end(at, State.FAILED, text_in(message.content))
            return
        if message.id != self.counted_id or message.usage != self.counted:
            self.counted_id, self.counted = message.id or None, message.usage
            self._count(message, record.uuid, at, out)
        last = "text"
        if isinstance(message.content, str):
            out.message(at, message.content)
        else:
            for block in message.content or ():
                last = block.type
                if last == "text":
                    out.message(at, block.text)
                elif last == "tool_use":
                    self.tools.call(block, at, record.cwd, out)
                elif last in ("thinking", "redacted_thinking"):
                    out.thought(at, block.thinking)
        # Every line of a response repeats its stop reason, a leading thought too. Old versions write none.
        if last == "text" and message.stop_reason in ("end_turn", "stop_sequence"):
            out.end(at, State.COMPLETED)
        elif last == "text" and message.stop_reason is None:
            out.seems_ended()

    def _system(self, record: Record, at: int, out: Recorder) -> None:
        subtype = record.subtype
        if subtype in ("turn_duration", "stop_hook_summary"):
            # A stop hook's error sends the model back to work.
            if out.ending in (None, State.COMPLETED) and not record.hook_errors:
                out.end(at, State.COMPLETED)
        elif subtype == "api_error":
            out.note(at, f"The request failed. Retry {record.retry_attempt}.")
            if out.ending is None:
                out.wake(at)
        elif subtype != "local_command" and record.content and not record.is_meta:
            out.note(at, text_in(record.content))

    def _progress(self, record: Record, at: int, out: Recorder) -> None:
        progress, call_id = record.data, record.parent_tool_use_id
        if progress is None:
            return
        if progress.type in ("bash_progress", "mcp_progress", "agent_progress") and call_id in out.open_calls:
            self.tools.started(call_id, out)
            out.wake(at)
        if progress.agent_id:
            out.identify(call_id, progress.agent_id)
        if isinstance(progress.message, Relayed) and progress.message.message:
            self._count(progress.message.message, record.uuid, at, out, secondhand=True)

    def _count(self, message: Message, uuid: str, at: int, out: Recorder, secondhand: bool = False) -> None:
        usage, session = message.usage, out.session
        if usage is None:
            return
        is_hidden = session.parent_session and not out.in_run
        if is_hidden:
            out.select(session.parent_session)
        out.usage(
            message.id or uuid,
            at,
            message.model,
            usage.input_tokens or 0,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
            usage.output_tokens or 0,
            cache_write_1h=(usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0,
            secondhand=secondhand or bool(is_hidden),
        )
        if is_hidden:
            out.select(session.id)
