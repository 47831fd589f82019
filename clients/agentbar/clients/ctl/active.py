"""The active view, as bare `agentbarctl` and `watch` draw it."""

from collections import Counter
from collections.abc import Iterator

from agentbar.clients import money, wording
from agentbar.clients.ctl import cells, terminal
from agentbar.clients.ctl.context import Context
from agentbar.clients.ctl.empty import nothing_found
from agentbar.clients.ctl.family import family
from agentbar.clients.ctl.options import Filters
from agentbar.clients.ctl.table import Column, Remark, Row, table
from agentbar.clients.ctl.terminal import Line, dim, text, wrap
from agentbar.clients.plain import to_plain
from agentbar.v1 import agentbar_pb2 as pb

PATIENCE_SECONDS = 0.5
NOTHING_ACTIVE = "No recent requests"

_COLUMNS = (
    Column("RUN"),
    Column("STATE"),
    Column("AGENT"),
    Column("PROJECT", spare=1),
    Column("AGE", right=True, spare=2),
    Column("TOKENS", right=True, spare=4),
    Column("COST", right=True, spare=3),
    Column("PROMPT"),
)


def print_active_view(context: Context, filters: Filters, as_json: bool) -> None:
    view = context.connect(PATIENCE_SECONDS).active_view(filters.message(context.now))
    if as_json:
        terminal.print_json(to_plain(view), indent=None)
    elif view.requests:
        terminal.print_lines(view_lines(view, context.now, terminal.columns()))
    elif not view.progress.indexing:
        terminal.print_lines(nothing_found(context.status, NOTHING_ACTIVE, filters, terminal.columns()))
        if context.status.run_count:
            terminal.note("For the history, run `agentbarctl runs`.")
    if view.progress.indexing:
        terminal.note(f"Still {wording.indexing(view.progress)}: this may be incomplete. `agentbarctl sync` waits.")


def view_lines(view: pb.ActiveView, now: float, width: int) -> Iterator[Line]:
    yield from table(_COLUMNS, [row for request in view.requests for row in _rows(request, now)], width)
    if any(run.parent.confidence == pb.CONFIDENCE_INFERRED for request in view.requests for run in request.children):
        yield []
        yield from wrap("└┄ is an inferred edge: `agentbarctl explain RUN` gives the evidence.", width, "dim")


def tally(view: pb.ActiveView) -> dict[pb.State.ValueType, str]:
    """Each live state that occurs, most urgent first, with its count, marked if all are guesses."""
    requests = Counter(request.state for request in view.requests)
    certain = {request.state for request in view.requests if not request.estimated}
    return {
        state: f"{requests[state]}{'' if state in certain else wording.ESTIMATE_MARK}"
        for state in wording.LIVE_STATES
        if requests[state]
    }


def _rows(request: pb.RequestSummary, now: float) -> Iterator[Row]:
    """A request's row speaks for its whole chain, and the rows beneath it for one run each."""
    for run, _, branch, _ in family(request.root, request.children):
        subject: cells.Stateful = run if branch else request
        usage: pb.Run | pb.Totals = run if branch else request.totals
        row = [
            cells.run_id(run.id),
            cells.state(subject),
            dim(branch) + cells.agent(run.provider),
            [] if branch and run.project == request.root.project else cells.project(run),
            dim(cells.age(subject.last_activity_at, now)),
            dim(wording.tokens(usage)),
            dim(money.cost(usage.cost)),
            text(run.prompt, "dim" if branch else ""),
        ]
        yield Row(row, _child_remarks(run, request, now) if branch else cells.remarks(request, now))


def _child_remarks(run: pb.Run, request: pb.RequestSummary, now: float) -> list[Remark]:
    """Only waits and guesses, and not those that the request's row has given. `tree` has the rest."""
    if not (run.estimated or run.HasField("wait")):
        return []
    return [remark for remark in cells.remarks(run, now) if remark not in cells.remarks(request, now)]
