"""Sums of usage, and what a set of runs says of its graph and its time."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from msgspec import Struct

from agentbar.daemon.model import Tokens

DEEPEST_SOUND_CHAIN = 3  # Edges. Beyond it, each level mostly pays to retell the task to the next.


class Spender(Protocol):
    @property
    def tokens(self) -> Tokens | None: ...
    @property
    def cost(self) -> float | None: ...
    @property
    def cost_bases(self) -> int: ...
    @property
    def unpriced_models(self) -> Sequence[str]: ...
    @property
    def borrowed_models(self) -> Sequence[str]: ...


class Totals(Struct):
    run_count: int
    tokens: Tokens | None
    cost: float | None
    unpriced_models: list[str]
    unrecorded_run_count: int
    cost_bases: int = 0
    borrowed_models: Sequence[str] = ()


def cache_hit_rate(tokens: Tokens | None) -> float | None:
    whole = tokens.input + tokens.cache_read + tokens.cache_write if tokens else 0
    return tokens.cache_read / whole if tokens and whole else None


def total(runs: Sequence[Spender]) -> Totals:
    counted = [run.tokens for run in runs if run.tokens]
    costs = [run.cost for run in runs if run.cost is not None]
    tokens = Tokens(
        sum(tokens.input for tokens in counted),
        sum(tokens.cache_read for tokens in counted),
        sum(tokens.cache_write for tokens in counted),
        sum(tokens.output for tokens in counted),
    )
    bases = 0
    for run in runs:
        bases |= run.cost_bases
    return Totals(
        run_count=len(runs),
        tokens=tokens if counted else None,
        cost=round(sum(costs), 9) if costs else None,
        unpriced_models=sorted({model for run in runs for model in run.unpriced_models}),
        unrecorded_run_count=len(runs) - len(counted),
        cost_bases=bases,
        borrowed_models=sorted({model for run in runs for model in run.borrowed_models}),
    )


def depth_warning(depth: int) -> str:
    if depth <= DEEPEST_SOUND_CHAIN:
        return ""
    return f"Agents are stacked {depth} launches deep. Each level adds cost and delay, and retells the task."


def own_time(start: int, end: int, children: Iterable[tuple[int, int]]) -> int:
    """The part of a run's time in which none of its children was at work."""
    own, reached = 0, start
    for child_start, child_end in sorted(children):
        own += max(0, min(child_start, end) - reached)
        reached = max(reached, child_end)
    return own + max(0, end - reached)
