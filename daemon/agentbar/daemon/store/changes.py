"""What one transaction has touched, so that only that is derived and linked again."""

from msgspec import Struct, field


class Changes(Struct):
    runs: set[str] = field(default_factory=set)
    """Runs with a copy that was added, extended or removed."""

    sessions: set[tuple[str, str]] = field(default_factory=set)
    """Provider and id of sessions whose runs must be numbered again."""

    side_requests: set[tuple[str, str]] = field(default_factory=set)
    """Likewise, of sessions whose usage outside any run has changed, and is shared out among their runs again."""

    invocations: set[str] = field(default_factory=set)
    """Invocations that were added, changed or removed, or whose current copy changed."""

    requests: set[str] = field(default_factory=set)
    """Requests that gained, lost or changed a run."""

    outputs: list[tuple[int, int, int]] = field(default_factory=list)
    """Keys of new rows in `outputs`."""

    removed_copies: list[tuple[int, int]] = field(default_factory=list)
    """Inclusive ranges of copy ids whose rows were deleted. A source that is read again reuses its ids."""
