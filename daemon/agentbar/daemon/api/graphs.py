"""Serves a request's graph in pages that all come from one layout."""

import secrets
import threading
import time
from collections.abc import Mapping

from agentbar.daemon.agents.descriptor import Agent
from agentbar.daemon.api import messages, paging
from agentbar.daemon.api.answers import Answers
from agentbar.daemon.api.graph_nodes import to_messages
from agentbar.daemon.trace.graph import RunTrace, lay_out
from agentbar.v1 import agentbar_pb2 as pb

MAX_PAGE_NODES = 2_000
KEPT_SECONDS = 60
KEPT_GRAPHS = 8


class GraphExpiredError(Exception):
    pass


class Graphs:
    def __init__(self, providers: Mapping[str, Agent]) -> None:
        self._providers = providers
        self._kept: dict[str, tuple[float, pb.GetGraphResponse]] = {}
        self._lock = threading.Lock()

    def page(self, answers: Answers, request: pb.GetGraphRequest) -> pb.GetGraphResponse:
        start, key = paging.cursor(request.page_token, (0, secrets.token_hex(8)))
        size = paging.page_size(request.page_size, MAX_PAGE_NODES, MAX_PAGE_NODES)
        whole = self._take(key) if request.page_token else self._lay_out(answers, request.run)
        items = (((number + 1, key), whole.nodes[number]) for number in range(start, len(whole.nodes)))
        nodes, token = paging.fill(items, size)
        if token:
            self._keep(key, whole)
        elif not start:
            return whole
        return pb.GetGraphResponse(
            request=None if start else whole.request,
            nodes=nodes,
            column_count=whole.column_count,
            lane_count=whole.lane_count,
            next_page_token=token,
        )

    def _lay_out(self, answers: Answers, reference: str) -> pb.GetGraphResponse:
        _, chain = answers.find(reference)
        queries, runs = answers.queries, {run.id: run for run in chain.runs}
        traces = [
            RunTrace(
                run,
                chain.verdicts[run.id],
                list(queries.events(run.copy_id)),
                queries.invocations_of(run.id),
                run.origin.edge if run.origin else None,
            )
            for run in chain.runs
        ]
        graph = lay_out(traces)
        nodes = to_messages(graph)
        for node in nodes:
            if node.kind == pb.NODE_KIND_RUN:
                run = runs[node.run_id]
                node.run.CopyFrom(messages.run_message(run, chain.verdicts[run.id], self._providers, files=False))
        request = messages.request_message(chain, self._providers)
        return pb.GetGraphResponse(
            request=request, nodes=nodes, column_count=graph.column_count, lane_count=graph.lane_count
        )

    def _take(self, key: str) -> pb.GetGraphResponse:
        with self._lock:
            if key not in self._kept:
                raise GraphExpiredError("This graph's pages have expired. Start again from the first.")
            return self._kept[key][1]

    def _keep(self, key: str, whole: pb.GetGraphResponse) -> None:
        now = time.monotonic()
        with self._lock:
            others = [item for item in self._kept.items() if item[0] != key and now - item[1][0] < KEPT_SECONDS]
            self._kept = dict([*others, (key, (now, whole))][-KEPT_GRAPHS:])
