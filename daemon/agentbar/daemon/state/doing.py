"""What a running run is doing now, in a line."""

import re

from agentbar.daemon.model import EventKind, Tail
from agentbar.daemon.text import one_line

LENGTH = 200

_FIRST_TEXT = re.compile(r'": ?"((?:[^"\\]|\\.)+)')


def doing(tail: Tail, has_child_at_work: bool) -> str:
    if tail.open_calls:
        call, *others = tail.open_calls.values()
        more = f" (+{len(others)} more)" if others else ""
        return one_line(": ".join(filter(None, (call.name, _gist(call.summary)))), LENGTH) + more
    if tail.ending and (has_child_at_work or tail.awaited):
        return "Waiting for an agent that it launched"
    return "Writing" if tail.last_kind is EventKind.MESSAGE else "Thinking"


def _gist(summary: str) -> str:
    """Of arguments in JSON, which may be cut short, the first that is text: a pattern, a path or an address."""
    found = _FIRST_TEXT.search(summary) if summary.startswith('{"') else None
    return re.sub(r'\\(["\\/])', r"\1", found[1]) if found else summary
