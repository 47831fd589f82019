"""Answers where a run's time went."""

from collections.abc import Sequence

from agentbar.daemon.api import messages, paging
from agentbar.daemon.api.answers import Answers
from agentbar.daemon.model import Run
from agentbar.daemon.trace.timeline import Kind, Segment, coarsened, timeline, totals
from agentbar.v1 import agentbar_pb2 as pb
from agentbar.v1 import history_pb2 as history

MAX_SEGMENTS = 10_000

_KINDS = {kind: history.SegmentKind.Value(f"SEGMENT_KIND_{kind.name}") for kind in Kind}


def list_timelines(answers: Answers, request: history.ListTimelinesRequest) -> history.ListTimelinesResponse:
    passed, reference = paging.cursor(request.page_token, (0, request.run))
    asked, chain = answers.find(reference)
    runs = enumerate([asked] if request.run_only else chain.runs[passed:], passed + 1)
    items = (((number, asked.id), _message(answers, run, chain.runs)) for number, run in runs)
    timelines, token = paging.fill(items, paging.page_size(request.page_size))
    return history.ListTimelinesResponse(timelines=timelines, next_page_token=token)


def set_split(message: history.Timeline | pb.Bottleneck, segments: Sequence[Segment]) -> None:
    spent = totals(segments)
    message.estimated = any(segment.estimated for segment in segments)
    for kind in Kind if segments else ():
        getattr(message, kind.name.lower()).FromMilliseconds(spent[kind])


def _message(answers: Answers, run: Run, relatives: Sequence[Run]) -> history.Timeline:
    segments = timeline(run, answers.queries.events(run.copy_id), relatives)
    message = history.Timeline(run_id=run.id)
    set_split(message, segments)
    for segment in coarsened(segments, MAX_SEGMENTS):
        added = message.segments.add(
            kind=_KINDS[segment.kind], estimated=segment.estimated, event_index=segment.event_index
        )
        messages.set_time(added.start, segment.start)
        messages.set_time(added.end, segment.end)
    return message
