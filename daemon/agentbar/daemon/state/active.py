"""Which requests, and which of their runs, the active view shows."""

from collections import Counter
from collections.abc import Iterable

from agentbar.daemon.model import LIVE_STATES, Run, State
from agentbar.daemon.state.chain import Chain, urgency
from agentbar.daemon.state.transitions import askers, asks_in_prose


def active_requests(candidates: Iterable[Chain], since: int, per_provider: int) -> list[Chain]:
    shown: list[Chain] = []
    counts: Counter[str] = Counter()
    for chain in sorted(candidates, key=lambda chain: chain.rank):
        state, root = chain.verdict.state, chain.root
        if state is State.WAITING_APPROVAL:
            shown.append(chain)
        elif chain.last_at >= since and (root.latest or state in LIVE_STATES) and counts[root.provider] < per_provider:
            counts[root.provider] += 1
            shown.append(chain)
    return shown


def longest_waiting(chains: Iterable[Chain]) -> Run | None:
    """One that cannot go on comes before one whose answer merely ends in a question."""
    waiting = [(asks_in_prose(run, chain), wait.since, run) for chain in chains for run, wait in askers(chain)]
    return min(waiting, key=lambda entry: entry[:2])[2] if waiting else None


def shown_children(chain: Chain, limit: int) -> list[Run]:
    """Each session's latest run and any that is at work, with their ancestors. The urgent ones survive the limit."""
    by_id = {run.id: run for run in chain.runs}
    latest = {(run.provider, run.session_id): run.id for run in sorted(chain.runs, key=lambda run: run.index)}
    warned = {warning.run_id for warning in chain.all_warnings}
    wanted = [
        run
        for run in chain.runs[1:]
        if run.id in warned
        or latest[run.provider, run.session_id] == run.id
        or chain.verdicts[run.id].state in LIVE_STATES
    ]
    kept = {chain.root.id}
    for run in sorted(
        wanted, key=lambda run: (urgency(chain.verdicts[run.id]), run.id not in warned, -run.tail.last_at)
    ):
        line = []
        while run.id not in kept and run.origin:
            line.append(run.id)
            run = by_id[run.origin.edge.parent_run_id]
        kept.update(line[::-1][: limit + 1 - len(kept)])
    return [run for run in chain.runs[1:] if run.id in kept]
