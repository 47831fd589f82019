"""Tool calls, their results, and the work that they leave running in the background."""

import posixpath
import re

from msgspec import Struct, field

from agentbar.daemon.agents.arguments import Arguments, agent_label, as_text, mcp_name, questions_of, text_of
from agentbar.daemon.agents.background import remember, reports_end
from agentbar.daemon.agents.claude.records import Block, Record, ToolOutcome, text_in
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.model import Gate, Mode, Tool

_EDITS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
_POLLS = frozenset({"TaskOutput", "BashOutput", "AgentOutputTool"})
_STOPS = frozenset({"TaskStop", "KillShell", "KillBash"})
_NEVER_ASK = frozenset({"Glob", "Grep", "LS", "TodoWrite", "TaskCreate", "TaskUpdate", "ToolSearch"}) | _POLLS
_AGENT_ID = re.compile(r"a(?:[\w-]+-)?[0-9a-f]{6,16}")
_BACKGROUNDED = re.compile(r"Command (?:running in background|was manually backgrounded by user) with ID: (\w+)")
_REFUSAL = "The user doesn't want to proceed"
_SHELL, _HEADLESS, _CLEAR, _UNKNOWN = Tool.SHELL, Mode.HEADLESS, Gate.CLEAR, Gate.UNKNOWN  # Slow to look up.


class Tools(Struct, omit_defaults=True):
    permission_mode: str = ""
    started_early: list[str] = field(default_factory=list)  # Calls whose start was written before the call itself.
    tasks: dict[str, str] = field(default_factory=dict)  # The call behind each background task.
    polls: dict[str, str] = field(default_factory=dict)  # The task whose output an open call fetches.
    agents: dict[str, str] = field(default_factory=dict)  # By the name that the model gave them.
    naming: dict[str, str] = field(default_factory=dict)  # The name that an open call gives its agent.

    def call(self, block: Block, at: int, directory: str, out: Recorder) -> None:
        call_id, name, arguments = block.id, block.name, block.input or {}
        if name in ("Bash", "PowerShell", "Monitor"):
            command = text_of(arguments, "command")
            out.call(at, call_id, name, command, _SHELL, self._gate(call_id, out))
            out.command(call_id, command, directory)
        elif name in _EDITS:
            path = text_of(arguments, "file_path", "notebook_path")
            files = [posixpath.join(directory, path)] if path else []
            out.call(at, call_id, name, path, Tool.EDIT, self._edit_gate(call_id, out), files)
        elif name in ("Agent", "Task"):
            self._spawn(block, arguments, at, out)
        elif name == "AskUserQuestion":
            out.call(at, call_id, name, questions_of(arguments), Tool.QUESTION)
        elif name in ("ExitPlanMode", "exit_plan_mode"):
            out.call(at, call_id, name, text_of(arguments, "plan"), Tool.PLAN)
        else:
            text = (name == "Read" and text_of(arguments, "file_path")) or as_text(arguments)
            out.call(at, call_id, name, text, gate=Gate.CLEAR if name in _NEVER_ASK else self._gate(call_id, out))
            self._follow(block, arguments, at, out)

    def started(self, call_id: str, out: Recorder) -> None:
        if call := out.open_calls.get(call_id):
            call.gate = Gate.CLEAR
        else:
            self.started_early = [*self.started_early[-15:], call_id]

    def result(self, block: Block, record: Record, at: int, out: Recorder) -> None:
        call_id, text, failed = block.tool_use_id, text_in(block.content), bool(block.is_error)
        decision = record.permission_decision
        if failed and text.startswith(_REFUSAL):
            out.approval(at, "The user refused or stopped the call.")
        elif decision and decision.is_users_consent:
            out.approval(at, "The user allowed the call.")
        task = self._background_task(call_id, text, record, out)
        out.result(at, call_id, text, failed=failed, continues=bool(task))
        if task:
            remember(self.tasks, task, call_id)
        elif self.polls and (polled := self.polls.pop(call_id, "")) in self.tasks and not failed:
            out.result(at, self.tasks[polled], text, continues=True)
            if reports_end(text):
                out.finish(at, self.tasks.pop(polled))

    def _spawn(self, block: Block, arguments: Arguments, at: int, out: Recorder) -> None:
        task = text_of(arguments, "prompt")
        out.call(at, block.id, block.name, task, Tool.AGENT, Gate.CLEAR)
        out.delegate(block.id, agent_label(arguments) or block.name, task, text_of(arguments, "resume"))
        if name := text_of(arguments, "name"):
            remember(self.naming, block.id, name)

    def _follow(self, block: Block, arguments: Arguments, at: int, out: Recorder) -> None:
        """What a call means for other agents and for earlier calls."""
        name = block.name
        task = text_of(arguments, "task_id", "bash_id", "shell_id", "agentId")
        if name.startswith("mcp__"):
            out.mcp(block.id, *mcp_name(name), arguments)
        elif name == "SendMessage":
            recipient = text_of(arguments, "to", "recipient")
            child = self.agents.get(recipient, recipient)
            # A message to an agent that is still at work joins its run.
            if _AGENT_ID.fullmatch(child) and child not in self.tasks:
                label = text_of(arguments, "summary") or f"{name} to {recipient}"
                out.delegate(block.id, label, text_of(arguments, "message", "content"), child)
        elif name in _POLLS and task in self.tasks:
            remember(self.polls, block.id, task)
        elif name in _STOPS and task in self.tasks:
            out.finish(at, self.tasks.pop(task))

    def _background_task(self, call_id: str, text: str, record: Record, out: Recorder) -> str:
        """The id of the work that goes on after this result. Also notes which sub-agent the call started."""
        outcome = record.tool_use_result
        if not isinstance(outcome, ToolOutcome):  # Sub-agents' transcripts may hold only the text.
            return announced[1] if (announced := _BACKGROUNDED.match(text)) else ""
        if outcome.agent_id:
            out.identify(call_id, outcome.agent_id)
            if name := self.naming.pop(call_id, ""):
                remember(self.agents, name, outcome.agent_id)
        return outcome.agent_id if outcome.status == "async_launched" else outcome.background_task_id or ""

    def _gate(self, call_id: str, out: Recorder) -> Gate:
        cannot_ask = self.permission_mode in ("bypassPermissions", "dontAsk") or out.session.mode is _HEADLESS
        return _CLEAR if cannot_ask or call_id in self.started_early else _UNKNOWN

    def _edit_gate(self, call_id: str, out: Recorder) -> Gate:
        """An edit takes no time, so one that stays open is being asked about."""
        gate = self._gate(call_id, out)
        return Gate.LIKELY if gate is Gate.UNKNOWN and self.permission_mode not in ("acceptEdits", "auto") else gate
