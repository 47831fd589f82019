"""Records a tool call, whichever form the version gave it."""

import re

from msgspec import Struct

from agentbar.daemon.agents.arguments import Arguments, as_text, dig, mcp_name, questions_of, text_of
from agentbar.daemon.agents.codex.commands import PATCH_START, command_text, files_patched_by
from agentbar.daemon.agents.codex.jobs import Job, Jobs, checksum
from agentbar.daemon.agents.codex.policy import Policy
from agentbar.daemon.agents.codex.prompts import readable
from agentbar.daemon.agents.codex.records import AnyCall, CustomCall, FunctionCall, LocalShellCall
from agentbar.daemon.agents.codex.replies import CELL
from agentbar.daemon.agents.codex.turns import UUID_LENGTH
from agentbar.daemon.agents.recorder import SUMMARY_LENGTH, Recorder
from agentbar.daemon.agents.strings import patched_files
from agentbar.daemon.agents.tolerant import decode
from agentbar.daemon.launches.javascript import ScriptCommand, shell_commands
from agentbar.daemon.model import WILDCARD, Gate, Tool

SHELL_TOOLS = frozenset(("exec_command", "shell_command", "shell", "container.exec", "local_shell"))
FOLLOW_UP_TOOLS = frozenset(("send_input", "followup_task", "assign_task"))
ESCALATIONS = ("require_escalated", "with_additional_permissions")

_TOOL_USE = re.compile(r"\bawait\s+tools\b")
_POLLED = re.compile(r"""write_stdin\W{1,6}[^}]{0,200}?session_id["']?\s*:\s*(\d+)""")
_ONLY_POLLS = re.compile(r"text\(await tools\.write_stdin\((\{[^{}]*\})\)\);?\s*")
_PRINTS_OUTPUT = re.compile(r"\btext\(\s*(?:await\b|(?:JSON\.stringify\()?\w+\s*[,)])|\.output\s*[^\w\s.?]")


class Caller(Struct, gc=False):
    """One call on its way to the recorder."""

    at: int
    id: str
    policy: Policy
    jobs: Jobs
    out: Recorder

    def record(self, call: AnyCall) -> None:
        if isinstance(call, CustomCall):
            if call.name == "exec":
                self._script(call.input)
            else:
                self._function(call.name, {"input": call.input}, call.input)
        elif isinstance(call, FunctionCall):
            raw = as_text(call.arguments)
            server = call.namespace or ""
            name = f"{server.removesuffix('__')}__{call.name.lstrip('_')}" if server.startswith("mcp__") else call.name
            self._function(name, decode(raw, Arguments) or {}, raw)
        elif isinstance(call, LocalShellCall):
            self._shell("local_shell", call.action)
        else:  # The search runs on the server, and no output follows.
            self._open("web_search", dig(call.action, "query") or dig(call.action, "url"))
            self.out.finish(self.at, self.id)

    def _open(
        self, name: str, text: str, tool: Tool = Tool.OTHER, gate: Gate = Gate.CLEAR, job: Job | None = None
    ) -> None:
        self.out.call(self.at, self.id, name, text, tool, gate)
        if job:
            self.jobs.add(self.id, job, self.out)

    def _function(self, name: str, arguments: Arguments, raw: str) -> None:
        if name in SHELL_TOOLS:
            self._shell(name, arguments)
        elif name == "apply_patch":
            patch = text_of(arguments, "input", "patch")
            self._patch(name, patch, Job(files=patched_files(patch)))
        elif name == "write_stdin":
            self._open(name, raw, job=self.jobs.poll(str(arguments.get("session_id"))))
        elif name == "wait" and "cell_id" in arguments:
            self._open(name, raw, job=self.jobs.poll(f"{CELL}{arguments['cell_id']}"))
        elif name == "spawn_agent" or name in FOLLOW_UP_TOOLS:
            self._delegate(name, arguments)
        elif name == "request_user_input":
            self._open(name, questions_of(arguments) or raw, Tool.QUESTION)
        elif name == "request_permissions":
            self._open(name, raw, gate=self.policy.asks())
        elif "__" in name:
            self._open(name, raw, gate=self.policy.may_ask())
            self.out.mcp(self.id, *mcp_name(name), arguments)
        else:
            self._open(name, raw)

    def _shell(self, name: str, arguments: Arguments) -> None:
        command = command_text(arguments.get("cmd") or arguments.get("command"))
        directory = text_of(arguments, "workdir", "working_directory")
        files = files_patched_by(command, directory)
        if files and command.startswith("apply_patch"):
            self._patch(name, command, Job(files=files))
        else:
            escalated = arguments.get("sandbox_permissions") in ESCALATIONS
            gate = self.policy.shell(escalated=escalated or bool(arguments.get("with_escalated_permissions")))
            self._open(name, command, Tool.SHELL, gate, Job(files=files, plain=not files))
        self.out.command(self.id, command, directory)

    def _patch(self, name: str, text: str, job: Job) -> None:
        self._open(name, text, Tool.EDIT, self.policy.patch(job.files, self.out.session.directory), job)
        self._summarize(", ".join(job.files) or text)

    def _script(self, source: str) -> None:
        commands = shell_commands(source, SHELL_TOOLS)
        files = _files_patched_in(source, commands) if PATCH_START in source else []
        job = Job(files=files, script=True, owed=len(commands))
        if commands:
            self._run_commands(source, commands, job)
        elif files:
            self._patch("apply_patch", _sole_patch(source) or source, job)
        elif polled := _POLLED.search(source):
            text = call[1] if (call := _ONLY_POLLS.fullmatch(source)) else source
            self._open("write_stdin", text, job=self.jobs.poll(polled[1], script=True))
        else:
            self._open("exec", source, gate=self.policy.may_ask(), job=job)

    def _run_commands(self, source: str, commands: list[ScriptCommand], job: Job) -> None:
        """A script that only wraps one command is shown as that command."""
        gate = self.policy.shell(escalated=ESCALATIONS[0] in source)
        job.plain = commands[0].alone and not job.files
        self._open("exec", commands[0].text if job.plain else source, Tool.SHELL, gate, job)
        if not job.plain:
            job.silent = not _PRINTS_OUTPUT.search(source)
            self._summarize("\n".join(command.text for command in commands))
        for command in commands:
            self.out.command(self.id, command.text, command.directory, guessed=command.guessed)
            if not command.guessed:
                job.expected.append(checksum(command.text))

    def _delegate(self, name: str, arguments: Arguments) -> None:
        items = arguments.get("items")
        parts = [dig(item, "text") for item in items] if isinstance(items, list) else []
        task = readable(text_of(arguments, "message")) or "\n".join(filter(None, parts))
        target = text_of(arguments, "target", "id")
        label = f"{name} {text_of(arguments, 'task_name', 'agent_type') or target}".strip()
        # A sub-agent that is addressed by name is identified by a later record.
        by_name = name in FOLLOW_UP_TOOLS and (len(target) != UUID_LENGTH or "/" in target)
        self._open(name, task or label, Tool.AGENT, job=Job(follow_up=label) if by_name else None)
        if not by_name:
            self.out.delegate(self.id, label, task, target)

    def _summarize(self, summary: str) -> None:
        self.out.open_calls[self.id].summary = summary[:SUMMARY_LENGTH]


def _sole_patch(source: str) -> str:
    """The patch of a script that uses no other tool."""
    patches = shell_commands(source, ("apply_patch",))
    alone = len(patches) == 1 and not patches[0].guessed and len(_TOOL_USE.findall(source)) == 1
    return patches[0].text if alone else ""


def _files_patched_in(source: str, commands: list[ScriptCommand]) -> list[str]:
    direct = [path for patch in shell_commands(source, ("apply_patch",)) for path in patched_files(patch.text)]
    through_shell = [path for command in commands for path in files_patched_by(command.text, command.directory)]
    return [path for path in direct + through_shell if WILDCARD not in path]
