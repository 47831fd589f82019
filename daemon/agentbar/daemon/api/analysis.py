"""Sums up a request or a period."""

from functools import partial

from agentbar.daemon.api import paging
from agentbar.daemon.api.answers import Answers
from agentbar.daemon.api.cost_messages import totals_message
from agentbar.daemon.trace import analysis as trace
from agentbar.v1 import agentbar_pb2 as pb


def analyze(answers: Answers, request: pb.AnalyzeRequest) -> pb.AnalyzeResponse:
    selection = answers.selection(request.filter)
    facts = answers.queries.facts(selection)
    if selection.states:
        lister = partial(answers.queries.run_places, selection)
        in_state = {run.id for _, run, _ in answers.walk(lister, selection, "", paging.MAX_PAGE_SIZE)}
        facts = [run for run in facts if run.id in in_state]
    analysis = trace.analyze(facts)
    return pb.AnalyzeResponse(
        totals=totals_message(analysis.totals),
        providers=[
            pb.ProviderTotals(provider=provider, totals=totals_message(totals))
            for provider, totals in analysis.providers.items()
        ],
        health=pb.GraphHealth(
            max_depth=analysis.max_depth,
            depth_warning=analysis.depth_warning,
            orphan_run_count=analysis.orphan_run_count,
            unmatched_invocation_count=analysis.unmatched_invocation_count,
            edge_count=analysis.edge_count,
        ),
        bottleneck=_bottleneck(answers, analysis.longest.id, analysis.longest.duration) if analysis.longest else None,
    )


def _bottleneck(answers: Answers, run_id: str, duration: int) -> pb.Bottleneck:
    run, chain = answers.find(run_id)
    children = [child for child in chain.runs if child.origin and child.origin.edge.parent_run_id == run_id]
    spans = [(child.started_at, child.tail.last_at) for child in children if child.started_at]
    message = pb.Bottleneck(run=answers.run_message(run, chain))
    message.duration.FromMilliseconds(duration)
    message.own_duration.FromMilliseconds(trace.own_time(run.started_at, run.started_at + duration, spans))
    return message
