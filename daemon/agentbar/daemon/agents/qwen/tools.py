"""Tool calls and their results."""

import re

from agentbar.daemon.agents.arguments import Arguments, agent_label, as_text, mcp_name, questions_of, text_of
from agentbar.daemon.agents.background import remember
from agentbar.daemon.agents.qwen.records import CallResult, Display, FunctionCall, FunctionResponse, Telemetry
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.launches.javascript import shell_commands
from agentbar.daemon.model import Gate, State, Tool

_SHELL = "run_shell_command"
_CODE = "exec"
_EDITS = frozenset({"write_file", "edit", "replace", "notebook_edit"})
_NEVER_ASK = frozenset({"read_file", "read_many_files", "list_directory", "glob", "grep_search", "todo_write"})
_ANSWERS = {"accept": "allowed", "modify": "changed and allowed", "reject": "refused"}
_TASK_ID = re.compile(r"^(?:id|task_id|agentId): ([\w-]+)", re.MULTILINE)


def _edited(arguments: Arguments) -> str:
    return text_of(arguments, "file_path", "notebook_path")


def call(function: FunctionCall, tasks: dict[str, str], at: int, out: Recorder) -> None:
    """`tasks` maps background work to its call. Until the result names the work, the call's own id stands in."""
    name, arguments = function.name, function.args or {}
    call_id = function.id or name
    if name == _SHELL:
        command = text_of(arguments, "command")
        out.call(at, call_id, name, command, Tool.SHELL)
        out.command(call_id, command, text_of(arguments, "directory"))
        if arguments.get("is_background") is True:
            remember(tasks, call_id, call_id)
    elif name == _CODE:
        source = text_of(arguments, "source", *arguments)
        out.call(at, call_id, name, source, Tool.SHELL)
        for found in shell_commands(source, (_SHELL,)):
            out.command(call_id, found.text, found.directory, guessed=found.guessed)
    elif name in _EDITS:
        path = _edited(arguments)
        out.call(at, call_id, name, path, Tool.EDIT, Gate.LIKELY, [path] if path else [])
    elif name in ("agent", "task", "create_sub_session"):
        task = text_of(arguments, "prompt")
        out.call(at, call_id, name, task, Tool.AGENT, Gate.CLEAR)
        out.delegate(call_id, agent_label(arguments) or name, task)
    elif name == "ask_user_question":
        out.call(at, call_id, name, questions_of(arguments), Tool.QUESTION)
    elif name == "exit_plan_mode":
        out.call(at, call_id, name, text_of(arguments, "plan"), Tool.PLAN)
    else:
        out.call(at, call_id, name, as_text(arguments), gate=Gate.CLEAR if name in _NEVER_ASK else Gate.UNKNOWN)
        if name.startswith("mcp__"):
            out.mcp(call_id, *mcp_name(name), arguments)
        elif name == "send_message" and (child := text_of(arguments, "task_id")) and child not in tasks:
            out.delegate(call_id, f"{name} to {child}", text_of(arguments, "message"), child)


def result(function: FunctionResponse, outcome: CallResult, tasks: dict[str, str], at: int, out: Recorder) -> None:
    names = (function.id, outcome.call_id, function.name)
    call_id = next((name for name in names if name in out.open_calls), function.id or outcome.call_id)
    response, display = function.response or {}, outcome.result_display
    text = text_of(response, "output", "error") or as_text(response)
    failed = outcome.status in ("error", "cancelled") or "error" in response
    is_detached = isinstance(display, Display) and "background" in (display.status, display.execution_mode)
    continues = (tasks.pop(call_id, None) is not None or is_detached) and not failed
    out.result(at, call_id, text, failed=failed, continues=continues)
    if continues and (task := _TASK_ID.search(text)):
        remember(tasks, task[1], call_id)
    if outcome.status == "cancelled" and not out.open_calls:
        out.end(at, State.INTERRUPTED, "The user refused or stopped a call.")


def completed(event: Telemetry, at: int, out: Recorder) -> None:
    """A call has ended. Its result is written with the last of its batch, and not at all if code mode made it."""
    if event.decision in _ANSWERS:
        out.approval(at, f"The user {_ANSWERS[event.decision]} the call to {event.function_name}.")
    if own := out.open_calls.get(event.call_id):
        own.gate = Gate.CLEAR
    elif event.function_name in _EDITS and event.status == "success" and _is_scripted(out):
        out.changed([_edited(event.function_args or {})])


def _is_scripted(out: Recorder) -> bool:
    return any(call.name == _CODE for call in out.open_calls.values())
