"""Counts each model request once, though a rollout may state it several times and in two forms."""

from msgspec import Struct
from msgspec.structs import astuple

from agentbar.daemon.agents.codex.records import Counts, TokenInfo, UsageRecord
from agentbar.daemon.agents.descriptor import parse_time
from agentbar.daemon.agents.recorder import Recorder
from agentbar.daemon.model import EventKind


class Meter(Struct, omit_defaults=True):
    total: Counts | None = None  # The running total, as last stated.
    continued: bool = False  # The total carries on from another file.
    recorded: bool = False  # A usage record has given the request that the total will next grow by.
    counted: Counts | None = None  # This turn's last request, if it was taken from the running total.

    def record(self, record: UsageRecord, stamp: str | None, out: Recorder) -> None:
        if record.usage is None:
            return
        if record.usage == self.counted:
            self.counted = None
            return
        self.recorded = True
        key = f"{record.turn_id}:{record.response_id or stamp}"
        _spend(key, stamp, record.model or out.session.model, record.usage, out)

    def count(self, info: TokenInfo, turn_key: str, stamp: str | None, out: Recorder) -> None:
        before, total = self.total, info.total_token_usage
        if total is None or total == before:
            return
        self.total = total
        if self.recorded:
            self.recorded = False
            return
        if before is None and self.continued and out.tail.last_kind is EventKind.PROMPT:
            return  # The model has not answered yet, so this restates the other file's last request.
        self.counted = info.last_token_usage or _growth(before, total)
        key = f"{turn_key or out.session.id}:{total.input_tokens}:{total.output_tokens}"
        _spend(key, stamp, out.session.model, self.counted, out)


def _growth(before: Counts | None, total: Counts) -> Counts:
    if before is None or total.input_tokens < before.input_tokens:
        return total
    return Counts(*(max((new or 0) - (old or 0), 0) for old, new in zip(astuple(before), astuple(total), strict=True)))


def _spend(key: str, stamp: str | None, model: str, counts: Counts, out: Recorder) -> None:
    read, written = counts.cached_input_tokens or 0, counts.cache_write_input_tokens or 0
    uncached = counts.input_tokens - read - written
    out.usage(key, parse_time(stamp), model, uncached if uncached > 0 else 0, read, written, counts.output_tokens)
