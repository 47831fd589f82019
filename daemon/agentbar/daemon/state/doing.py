"""What a running run is doing now, in a line."""

from agentbar.daemon.model import EventKind, Tail
from agentbar.daemon.text import one_line

LENGTH = 200


def doing(tail: Tail, has_child_at_work: bool) -> str:
    if tail.open_calls:
        call, *others = tail.open_calls.values()
        more = f" (+{len(others)} more)" if others else ""
        return one_line(": ".join(filter(None, (call.name, call.summary))), LENGTH) + more
    if tail.ending and (has_child_at_work or tail.awaited):
        return "Waiting for an agent that it launched"
    return "Writing" if tail.last_kind is EventKind.MESSAGE else "Thinking"
