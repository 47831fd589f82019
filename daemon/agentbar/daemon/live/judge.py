"""One look at the agents' processes, and the states that follow from it."""

import logging
from collections.abc import Iterable
from pathlib import Path

from agentbar.daemon.agents.descriptor import PresenceReader
from agentbar.daemon.clock import SECOND
from agentbar.daemon.model import Activity, Presence, Run
from agentbar.daemon.runtime import Runtime
from agentbar.daemon.sources import files
from agentbar.daemon.sources.processes import Processes
from agentbar.daemon.state.chain import Chain, judge
from agentbar.daemon.state.classify import Limits

log = logging.getLogger(__name__)

FLUSH_MS = 500


class Judge:
    def __init__(self, runtime: Runtime) -> None:
        state = runtime.config.state
        self.now = runtime.clock.now()
        self.limits = Limits(
            fresh=int(state.fresh_seconds * SECOND),
            open_call=int(max(state.open_call_seconds, state.fresh_seconds) * SECOND),
            flush=FLUSH_MS if runtime.clock.frozen_at is None else 0,
        )
        processes = Processes()
        self._readers: dict[tuple[str, str], PresenceReader] = {
            (root.provider.name, root.path): root.provider.presence(
                Path(root.path), processes, runtime.catalog.home, runtime.catalog.environment
            )
            for root in runtime.catalog.roots
            if state.check_processes and root.provider.presence is not PresenceReader
        }

    def live_sessions(self) -> set[str]:
        sessions: set[str] = set()
        for reader in self._readers.values():
            try:
                sessions.update(reader.sessions())
            except Exception:
                log.exception("Looking for live agents under %r failed", reader.root)
        return sessions

    def chain(self, members: Iterable[Run]) -> Chain:
        return judge(members, self._presence, self.now, self.limits)

    def _presence(self, run: Run) -> Presence:
        reader = self._readers.get((run.provider, run.root))
        if reader is None or not run.head_stamp:
            return Presence()
        try:
            presence = reader.presence(run.writer, run.tail)
        except Exception:
            log.exception("Looking for the process of run %s failed", run.id)
            return Presence()
        stopped = presence.alive is False or presence.activity is Activity.IDLE
        if stopped and not run.tail.ending and _has_unread_bytes(run):
            return Presence()  # Its ending may be among them, so it is too early to call it interrupted.
        return presence


def _has_unread_bytes(run: Run) -> bool:
    return not run.head_stamp.startswith(files.stamp(run.source_path)[0])
