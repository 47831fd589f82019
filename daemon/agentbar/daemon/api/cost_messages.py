"""Tokens and costs as API messages."""

from typing import cast

from agentbar.daemon.model import Run
from agentbar.daemon.trace.analysis import Spender, Totals, cache_hit_rate
from agentbar.v1 import agentbar_pb2 as pb
from agentbar.v1 import billing_pb2

MAX_MODELS = 20
BASES = [[cast(pb.CostBasis.ValueType, bit + 1) for bit in range(4) if bits >> bit & 1] for bits in range(1 << 4)]
"""By the stored bits."""


def set_run_usage(message: pb.Run, run: Run) -> None:
    set_usage(message, run)


def totals_message(totals: Totals) -> pb.Totals:
    message = pb.Totals(run_count=totals.run_count, unrecorded_run_count=totals.unrecorded_run_count)
    set_usage(message, totals)
    message.cost.partial |= totals.cost is not None and totals.unrecorded_run_count > 0
    return message


def set_usage(message: pb.Run | pb.Totals | billing_pb2.UsageRow, spender: Spender) -> None:
    if tokens := spender.tokens:
        field = message.tokens
        field.input, field.output = tokens.input, tokens.output
        field.cache_read, field.cache_write = tokens.cache_read, tokens.cache_write
    if (rate := cache_hit_rate(tokens)) is not None:
        message.cache_hit_rate = rate
    set_cost(message.cost, spender)


def set_cost(message: pb.Cost, spender: Spender) -> None:
    message.SetInParent()
    cost, unpriced, borrowed = spender.cost, spender.unpriced_models, spender.borrowed_models
    if cost is not None:
        message.usd, message.partial = cost, bool(unpriced)
        message.bases.extend(BASES[spender.cost_bases])
    if unpriced:
        message.unpriced_models.extend(unpriced[:MAX_MODELS])
    if borrowed:
        message.borrowed_models.extend(borrowed[:MAX_MODELS])
