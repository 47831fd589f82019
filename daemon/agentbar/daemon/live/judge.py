"""One look at the agents' processes, and the states that follow from it."""

import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from agentbar.daemon.agents.descriptor import PresenceReader
from agentbar.daemon.clock import SECOND
from agentbar.daemon.model import Activity, Presence, Run
from agentbar.daemon.runtime import Runtime
from agentbar.daemon.sources import files
from agentbar.daemon.sources.processes import Processes
from agentbar.daemon.state.chain import Chain, judge
from agentbar.daemon.state.classify import Limits
from agentbar.daemon.state.warnings import warnings_of

log = logging.getLogger(__name__)

FLUSH_MS = 500
SETTLE_MS = 2_000


class Judge:
    def __init__(self, runtime: Runtime) -> None:
        state = runtime.config.state
        self.now = runtime.clock.now()
        self.limits = Limits(
            fresh=int(state.fresh_seconds * SECOND),
            open_call=int(max(state.open_call_seconds, state.fresh_seconds) * SECOND),
            flush=FLUSH_MS if runtime.clock.frozen_at is None else 0,
            settle=SETTLE_MS if runtime.clock.frozen_at is None else 0,
        )
        self.checks_processes = state.check_processes
        self.processes = processes = Processes()
        self._warnings = runtime.config.warnings
        self._readers: dict[tuple[str, str], PresenceReader] = {
            (root.provider.name, root.path): root.provider.presence(
                Path(root.path), processes, runtime.catalog.home, runtime.catalog.environment
            )
            for root in runtime.catalog.roots
            if state.check_processes and root.provider.presence is not PresenceReader
        }

    def live_sessions(self) -> set[str]:
        return {session_id for _, session_id in self._open}

    def pids(self) -> dict[tuple[str, str], list[int]]:
        """The processes that files tie to live sessions, by agent and session."""
        return {(agent, session): list(reader.pids(session)) for (agent, session), reader in self._open.items()}

    def reader(self, run: Run) -> PresenceReader | None:
        return self._readers.get((run.provider, run.root))

    def chain(self, members: Iterable[Run]) -> Chain:
        chain = judge(members, self._presence, self.now, self.limits, self._is_open)
        chain.warnings = warnings_of(chain.runs, chain.verdicts, self._warnings, self.now, self.limits.open_call)
        return chain

    @cached_property
    def _open(self) -> dict[tuple[str, str], PresenceReader]:
        sessions: dict[tuple[str, str], PresenceReader] = {}
        for (agent, _), reader in self._readers.items():
            try:
                sessions.update(((agent, session_id), reader) for session_id in reader.sessions())
            except Exception:
                log.exception("Looking for live agents under %r failed", reader.root)
        return sessions

    def _is_open(self, run: Run) -> bool:
        return (run.provider, run.writer.id) in self._open

    def _presence(self, run: Run) -> Presence:
        reader = self.reader(run)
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
