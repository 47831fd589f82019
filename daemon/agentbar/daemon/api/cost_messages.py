"""Tokens and costs as API messages."""

from agentbar.daemon.model import Run, Tokens
from agentbar.daemon.trace.analysis import Totals, cache_hit_rate
from agentbar.v1 import agentbar_pb2 as pb

MODEL_LENGTH = 1_000


def set_run_usage(message: pb.Run, run: Run) -> None:
    _set_usage(message, run.tokens, run.cost, run.unpriced_models)


def totals_message(totals: Totals) -> pb.Totals:
    message = pb.Totals(run_count=totals.run_count, unrecorded_run_count=totals.unrecorded_run_count)
    _set_usage(message, totals.tokens, totals.cost, totals.unpriced_models)
    message.cost.partial |= totals.cost is not None and totals.unrecorded_run_count > 0
    return message


def _set_usage(message: pb.Run | pb.Totals, tokens: Tokens | None, cost: float | None, unpriced: list[str]) -> None:
    message.cost.SetInParent()
    if tokens:
        field = message.tokens
        field.input, field.output = tokens.input, tokens.output
        field.cache_read, field.cache_write = tokens.cache_read, tokens.cache_write
    if (rate := cache_hit_rate(tokens)) is not None:
        message.cache_hit_rate = rate
    if cost is not None:
        message.cost.usd, message.cost.partial = cost, bool(unpriced)
    if unpriced:
        message.cost.unpriced_models.extend(model[:MODEL_LENGTH] for model in unpriced[:20])
