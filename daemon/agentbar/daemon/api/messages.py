"""Model values as API messages, and filters the other way."""

import shlex
from collections.abc import Mapping

from google.protobuf.timestamp_pb2 import Timestamp

from agentbar.daemon.agents.descriptor import Agent
from agentbar.daemon.model import (
    WILDCARD,
    Confidence,
    Event,
    EventKind,
    Invocation,
    InvocationKind,
    Mode,
    Origin,
    Run,
    State,
    Tokens,
    Verdict,
)
from agentbar.daemon.queries.selection import Selection
from agentbar.daemon.state.active import shown_children
from agentbar.daemon.state.chain import Chain
from agentbar.daemon.store.sources import displayable
from agentbar.daemon.text import one_line
from agentbar.daemon.trace.analysis import Totals, cache_hit_rate, total
from agentbar.v1 import agentbar_pb2 as pb

MAX_CHANGED_FILES = 1_000
MAX_CHILDREN = 100
FIELD_LENGTH = 1_000  # Of a title, path or name, so that no log can push a reply past its limit.
PATH_LENGTH = 700  # Of a changed file, likewise.

STATES = {state: pb.State.Value(f"STATE_{state.name}") for state in State}
CONFIDENCES = {level: pb.Confidence.Value(f"CONFIDENCE_{level.name}") for level in Confidence}
_MODES = {mode: pb.Mode.Value(f"MODE_{mode.name if mode else 'UNSPECIFIED'}") for mode in Mode}
_INVOCATION_KINDS = {kind: pb.InvocationKind.Value(f"INVOCATION_KIND_{kind.name}") for kind in InvocationKind}
_EVENT_KINDS = {kind: pb.EventKind.Value(f"EVENT_KIND_{kind.name}") for kind in EventKind}


class InvalidRequestError(ValueError):
    pass


def selection(where: pb.Filter, providers: Mapping[str, Agent], request_id: str) -> Selection:
    for name in set(where.providers) - providers.keys():
        raise InvalidRequestError(f"Unknown provider {name[:40]!r}. The providers are: {', '.join(providers)}.")
    for number in set(where.states) - set(STATES.values()):
        raise InvalidRequestError(f"Unknown state {number}.")
    if len(where.text) > 200:
        raise InvalidRequestError("The text to search for is longer than 200 characters.")
    return Selection(
        providers=tuple(set(where.providers)),
        project=where.project,
        text=where.text,
        request_id=request_id,
        since=milliseconds(where.since),
        until=milliseconds(where.until) or where.HasField("until"),
        states=frozenset(state for state, value in STATES.items() if value in where.states),
    )


def milliseconds(time: Timestamp) -> int:
    return max(0, min(time.seconds, 1 << 40)) * 1_000 + time.nanos // 1_000_000


def set_time(field: Timestamp, at: int) -> None:
    if at:
        field.seconds, field.nanos = at // 1_000, at % 1_000 * 1_000_000


def run_message(run: Run, verdict: Verdict, providers: Mapping[str, Agent], files: bool = True) -> pb.Run:
    message = pb.Run(
        id=run.id,
        provider=run.provider,
        session_id=run.session_id[:FIELD_LENGTH],
        index=run.index,
        prompt=run.prompt.strip(),
        title=run.title[:FIELD_LENGTH],
        project=run.directory[:FIELD_LENGTH],
        mode=_MODES[run.mode],
        model=run.model[:FIELD_LENGTH],
        state=STATES[verdict.state],
        estimated=verdict.estimated,
        note=verdict.note,
        changed_files=[path[:PATH_LENGTH] for path in run.changed_files[:MAX_CHANGED_FILES]] if files else None,
        changed_file_count=len(run.changed_files),
        event_count=run.event_count,
        request_id=run.request_id,
        depth=run.depth,
        parent=edge_message(run.origin) if run.origin else None,
        resume_command=_resume_command(run, providers[run.provider]),
        source_path=displayable(run.source_path),
        source_missing=run.source_missing,
    )
    set_time(message.started_at, run.started_at)
    set_time(message.last_activity_at, run.tail.last_at)
    _set_wait(message.wait, run, verdict)
    _set_usage(message, run.tokens, run.cost, run.unpriced_models)
    return message


def request_message(chain: Chain, providers: Mapping[str, Agent]) -> pb.RequestSummary:
    root, *children = (
        run_message(run, chain.verdicts[run.id], providers, files=False)
        for run in (chain.root, *shown_children(chain, MAX_CHILDREN))
    )
    verdict = chain.verdict
    message = pb.RequestSummary(
        root=root,
        children=children,
        state=STATES[verdict.state],
        estimated=verdict.estimated,
        note=verdict.note,
        totals=totals_message(total(chain.runs)),
    )
    _set_wait(message.wait, chain.speaker, verdict)
    set_time(message.last_activity_at, chain.last_at)
    return message


def totals_message(totals: Totals) -> pb.Totals:
    message = pb.Totals(run_count=totals.run_count, unrecorded_run_count=totals.unrecorded_run_count)
    _set_usage(message, totals.tokens, totals.cost, totals.unpriced_models)
    message.cost.partial |= totals.cost is not None and totals.unrecorded_run_count > 0
    return message


def edge_message(origin: Origin) -> pb.Edge:
    edge = origin.edge
    return pb.Edge(
        parent_run_id=edge.parent_run_id,
        child_run_id=edge.child_run_id,
        confidence=CONFIDENCES[edge.confidence],
        evidence=edge.evidence,
        ambiguous=edge.ambiguous,
        invocation_id=edge.invocation_id,
        kind=_INVOCATION_KINDS[origin.kind],
        command=readable(origin.command),
    )


def invocation_message(invocation: Invocation, children: list[str]) -> pb.Invocation:
    message = pb.Invocation(
        id=invocation.id,
        run_id=invocation.run_id,
        kind=_INVOCATION_KINDS[invocation.kind],
        target=invocation.launch.target,
        command=readable(invocation.command),
        directory=invocation.launch.directory[:FIELD_LENGTH],
        call_id=invocation.call_id[:FIELD_LENGTH],
        event_index=invocation.event_index,
        child_run_ids=children,
    )
    set_time(message.time, invocation.at)
    return message


def event_message(event: Event) -> pb.Event:
    message = pb.Event(
        index=event.index,
        kind=_EVENT_KINDS[event.kind],
        name=event.name[:FIELD_LENGTH],
        call_id=event.call_id[:FIELD_LENGTH],
        preview=readable(one_line(event.preview, len(event.preview))),
        text_length=event.length,
        failed=event.failed,
    )
    set_time(message.time, event.at)
    return message


def readable(text: str) -> str:
    return text.replace(WILDCARD, "…")


def _set_wait(field: pb.Wait, run: Run, verdict: Verdict) -> None:
    if wait := verdict.wait:
        field.run_id, field.tool, field.summary = run.id, wait.tool[:FIELD_LENGTH], readable(wait.summary)
        set_time(field.since, wait.since)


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
        message.cost.unpriced_models.extend(model[:FIELD_LENGTH] for model in unpriced[:20])


def _resume_command(run: Run, provider: Agent) -> str:
    words = provider.resume(run.writer)
    if not words or run.source_missing or run.writer.id.startswith("-"):  # An id must not pass for an option.
        return ""
    command = f"cd {shlex.quote(run.directory)} && " * run.directory.startswith("/") + shlex.join(words)
    return command if len(command) <= FIELD_LENGTH else ""
