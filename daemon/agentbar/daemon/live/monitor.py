"""Keeps the active view and the followed requests current, judging again only what can have changed."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from agentbar.daemon.clock import DAY, SECOND
from agentbar.daemon.live.judge import Judge
from agentbar.daemon.model import LIVE_STATES
from agentbar.daemon.queries.runs import Queries
from agentbar.daemon.runtime import Runtime
from agentbar.daemon.state.active import active_requests
from agentbar.daemon.state.chain import Chain
from agentbar.daemon.state.classify import is_recent
from agentbar.daemon.state.transitions import News, Transition
from agentbar.daemon.state.warnings import WarningKind, is_mid_turn, shared_files

PASSING_WARNINGS = (WarningKind.CONTEXT, WarningKind.RATE_LIMIT)
RESELECT_MS = 60_000  # How soon a request that has aged out of the view makes room for another.


class Progress(Struct, frozen=True):
    indexing: bool = True
    bytes_done: int = 0
    bytes_total: int = 0


class Snapshot(Struct, frozen=True):
    """A chain is the same object for as long as nothing about it changes."""

    active: list[Chain]
    followed: dict[str, Chain | None]  # By run id; None once the run is gone.
    progress: Progress
    now: int
    transitions: Sequence[Transition] = ()


class Monitor:
    def __init__(self, runtime: Runtime, queries: Queries) -> None:
        self._runtime, self._queries = runtime, queries
        self._chains: dict[str, Chain] = {}
        self._volatile: set[str] = set()
        self._live_sessions: set[str] = set()
        self._followed: dict[str, str | None] = {}
        self._selected_at = 0
        self._last: Snapshot | None = None
        self._news = News(int(runtime.config.state.long_request_seconds * SECOND))

    @property
    def has_live_work(self) -> bool:
        return self._news.is_holding or any(chain.verdict.state in LIVE_STATES for chain in self._chains.values())

    def refresh(self, changed: set[str], followed: Collection[str], progress: Progress) -> Snapshot | None:
        """A new snapshot, if anything differs from the last. `changed` are the requests with new rows."""
        judge = Judge(self._runtime)
        live_sessions = judge.live_sessions()
        moved = bool(
            changed
            or live_sessions != self._live_sessions
            or self._followed.keys() != set(followed)
            or abs(judge.now - self._selected_at) > RESELECT_MS
        )
        if opened_or_closed := live_sessions ^ self._live_sessions:
            self._volatile.update(
                key for key, chain in self._chains.items() if any(r.writer.id in opened_or_closed for r in chain.runs)
            )
        self._live_sessions = live_sessions
        fresh = self._select(changed, followed, judge) if moved else set()
        for request_id in list(self._volatile - fresh):
            before = self._chains[request_id]
            after = judge.chain(before.runs)
            if after.verdicts != before.verdicts or after.warnings != before.warnings:
                self._chains[request_id], moved = after, True
            if not self._is_volatile(after, judge):
                self._volatile.discard(request_id)
        last = self._last
        if last and not moved and last.progress == progress and not self._news.is_holding:
            return None
        self._mark_clashes()
        self._news.update(self._chains.values(), judge.now, judge.limits, progress.indexing)
        self._last = self._snapshot(progress, judge.now)
        return self._last

    def _select(self, changed: set[str], followed: Collection[str], judge: Judge) -> set[str]:
        """Load the requests that may belong in the view, and return those that were judged anew."""
        queries, now, active = self._queries, judge.now, self._runtime.config.active
        self._selected_at = 0  # Until the end, so that a failure makes the next refresh start over.
        self._chains = {key: chain for key, chain in self._chains.items() if key not in changed}
        requests_of = queries.request_ids(followed) if followed else {}
        self._followed = {run_id: requests_of.get(run_id) for run_id in followed}
        lively = queries.possibly_live_requests(now - judge.limits.open_call, self._live_sessions)
        wanted = {*requests_of.values(), *lively}
        for provider in self._runtime.providers:
            # Pinned approvals take no place within the limit, and all of them are among the lively.
            limit = active.runs_per_provider + len(lively)
            wanted.update(queries.latest_requests(provider, now - int(active.days * DAY), limit))
        self._chains = {key: chain for key, chain in self._chains.items() if key in wanted}
        loaded = queries.requests(wanted - self._chains.keys())
        self._chains.update({key: judge.chain(members) for key, members in loaded.items()})
        self._volatile = (self._volatile | set(lively)) & self._chains.keys()
        self._volatile.update(key for key in loaded if self._is_volatile(self._chains[key], judge))
        self._selected_at = now
        return set(loaded)

    def _is_volatile(self, chain: Chain, judge: Judge) -> bool:
        """Whether its state can change with no new line in any log."""
        return (
            chain.verdict.state in LIVE_STATES
            or any(warning.kind in PASSING_WARNINGS for warning in chain.warnings)
            or any(run.latest and run.writer.id in self._live_sessions for run in chain.runs)
            or (
                is_recent(chain.last_at, judge.now, judge.limits.open_call)
                and any(not run.tail.ending for run in chain.runs)
            )
        )

    def _mark_clashes(self) -> None:
        if not self._runtime.config.warnings.shared_file:
            return
        live = [chain for chain in self._chains.values() if chain.verdict.state in LIVE_STATES]
        working = (run for chain in live for run in chain.runs if is_mid_turn(run, chain.verdicts[run.id]))
        parents = {run.id: run.origin.edge.parent_run_id for chain in live for run in chain.runs[1:] if run.origin}
        clashes = {run.request_id: (warning,) for run, warning in shared_files(working, parents)}
        for key, chain in self._chains.items():
            if chain.clashes != clashes.get(key, ()):
                self._chains[key] = replace(chain, clashes=clashes.get(key, ()))

    def _snapshot(self, progress: Progress, now: int) -> Snapshot:
        active = self._runtime.config.active
        shown = active_requests(self._chains.values(), now - int(active.days * DAY), active.runs_per_provider)
        followed = {run_id: self._chains.get(request_id or "") for run_id, request_id in self._followed.items()}
        return Snapshot(shown, followed, progress, now, self._news.transitions)
