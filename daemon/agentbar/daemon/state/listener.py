"""What one subscriber has been told. It carries that away in a cursor, so neither side's restart repeats anything."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from agentbar.daemon.state.transitions import Transition

REMEMBERED = 4_096
CARRIED = 256  # In a cursor, besides all that is still news.
_PREFIX = "1:"


class Listener:
    def __init__(self, cursor: str, now: int) -> None:
        """A cursor that this release did not write counts as none."""
        self._is_new = not cursor.startswith(_PREFIX)
        ids = [] if self._is_new else re.findall("[0-9a-f]{16}", cursor[len(_PREFIX) :][: 16 * REMEMBERED])
        self._told = dict.fromkeys(reversed(ids))  # The latest last.
        self._came_at = now
        self._has_listened = False
        self._current = 0

    @property
    def cursor(self) -> str:
        return _PREFIX + "".join(islice(reversed(self._told), CARRIED + self._current))

    def hear(self, transitions: Sequence[Transition], indexing: bool) -> Iterator[tuple[Transition, bool]]:
        """What it has not been told, and whether each was so before it came. Of those it hears only what stands."""
        self._current = len(transitions)
        unheard = []
        for transition in transitions:
            earlier = self._is_new and (not self._has_listened or transition.at < self._came_at)
            if transition.id in self._told or (earlier and not transition.standing):
                self._remember(transition.id)
            else:
                unheard.append((transition, earlier))
        self._has_listened = True
        self._is_new &= indexing  # Until the first index is done, the past keeps turning up.
        for transition, earlier in unheard:
            self._remember(transition.id)
            yield transition, earlier

    def _remember(self, key: str) -> None:
        self._told.pop(key, None)
        self._told[key] = None
        if len(self._told) > REMEMBERED + self._current:
            del self._told[next(iter(self._told))]
