"""The hooks that fired in a run. They may launch an agent, or stop the turn."""

from agentbar.daemon.agents.claude.records import Attachment, Blocking, Progress, Record
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.model import State

_STOPS = ("Stop", "SubagentStop")


def attached(hook: Attachment, at: int, out: Recorder) -> None:
    """A hook's outcome, written when it ends."""
    blocking = hook.blocking_error or Blocking()
    if command := hook.command or blocking.command:
        output = "\n".join(filter(None, (hook.stdout, hook.stderr, blocking.blocking_error)))
        _fired(at, hook.firing, hook.hook_event, command, round(hook.duration_ms), output, out)
    if hook.type == "hook_stopped_continuation" and hook.hook_event not in _STOPS:
        stopped(hook.message or "A hook stopped the turn.", at, out)


def summarised(record: Record, at: int, out: Recorder) -> None:
    """All the hooks that ran when the turn ended. Older versions do not time them."""
    output = "\n".join(map(str, record.hook_errors or ()))
    since_answer = max(at - out.tail.last_at, 0)
    for hook in record.hook_infos or ():
        duration = since_answer if hook.duration_ms is None else round(hook.duration_ms)
        _fired(at, record.firing, "Stop", hook.command, duration, output, out)


def begun(progress: Progress, firing: str, at: int, out: Recorder) -> None:
    """Older versions write a hook when it starts, and nothing when it ends."""
    if progress.hook_event not in _STOPS:
        _fired(at, firing, progress.hook_event, progress.command, 0, "", out)


def _fired(at: int, firing: str, event: str, command: str, duration: int, output: str, out: Recorder) -> None:
    out.hook(at, event, command, output, started_at=at - duration)


def stopped(reason: str, at: int, out: Recorder) -> None:
    """A prompt that is blocked before it is logged must not change how the run before it ended."""
    if out.ending is None:
        out.end(at, State.INTERRUPTED, reason)
    else:
        out.note(at, reason)
