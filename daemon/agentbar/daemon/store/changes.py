"""What one transaction has touched, so that only that is derived and linked again."""

from msgspec import Struct, field

from agentbar.daemon.store.usage import Requests


class Changes(Struct):
    more: bool = False
    """More is about to be read or replayed, so work that is cheaper in bulk may wait. A call without it follows."""

    runs: set[str] = field(default_factory=set)
    """Runs with a copy that was added, extended or removed."""

    sessions: set[tuple[str, str]] = field(default_factory=set)
    """Provider and id of sessions whose runs must be numbered again."""

    side_requests: set[tuple[str, str]] = field(default_factory=set)
    """Likewise, of sessions whose usage outside any run has changed, and is shared out among their runs again."""

    described: set[tuple[str, str]] = field(default_factory=set)
    """Likewise, of sessions whose title, stated costs or other facts of their own have changed."""

    usage: list[tuple[int, Requests]] = field(default_factory=list)
    """New pages of model requests, by copy, each handed over once. A later one may repeat a request."""

    invocations: set[str] = field(default_factory=set)
    """Invocations that were added, changed or removed, or that another copy now gives."""

    requests: set[str] = field(default_factory=set)
    """Requests that gained, lost or changed a run."""

    outputs: list[tuple[int, int, int]] = field(default_factory=list)
    """Keys of new rows in `outputs`."""

    unsighted: set[str] = field(default_factory=set)
    """Runs of which a sighting was removed."""

    removed_copies: list[tuple[int, int]] = field(default_factory=list)
    """Inclusive ranges of copy ids whose rows were deleted. A source that is read again reuses its ids."""
