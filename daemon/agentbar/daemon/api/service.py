"""The gRPC methods: they pass questions to worker threads and turn failures into status codes."""

import asyncio
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, closing
from typing import Any, TypeVar

import grpc

from agentbar.daemon.api import messages
from agentbar.daemon.api.answers import Answers, TextGoneError
from agentbar.daemon.api.broadcast import Broadcast, StoppingError
from agentbar.daemon.api.graphs import GraphExpiredError, Graphs
from agentbar.daemon.api.status import Status
from agentbar.daemon.ingest.engine import Engine
from agentbar.daemon.ingest.indexer import StorageError
from agentbar.daemon.queries.runs import AmbiguousRunError, Queries, UnknownRunError
from agentbar.daemon.queries.selection import Selection
from agentbar.daemon.runtime import Runtime
from agentbar.daemon.store import database
from agentbar.daemon.store.forget import select_runs
from agentbar.daemon.store.texts import Texts
from agentbar.v1 import agentbar_pb2 as pb
from agentbar.v1.agentbar_pb2_grpc import AgentBarServiceServicer

WORKERS = 3
_T = TypeVar("_T")
Context = grpc.aio.ServicerContext[Any, Any]

_CODES: dict[type[Exception], grpc.StatusCode] = {
    UnknownRunError: grpc.StatusCode.NOT_FOUND,
    AmbiguousRunError: grpc.StatusCode.INVALID_ARGUMENT,
    messages.InvalidRequestError: grpc.StatusCode.INVALID_ARGUMENT,
    TextGoneError: grpc.StatusCode.FAILED_PRECONDITION,
    GraphExpiredError: grpc.StatusCode.ABORTED,
    StoppingError: grpc.StatusCode.UNAVAILABLE,
}


@asynccontextmanager
async def _as_status(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except tuple(_CODES) as error:
        await context.abort(_CODES[type(error)], str(error))
    except StorageError as error:
        remedy = "Free some disk space, or see `agentbarctl service logs`."
        await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"The index cannot be written: {error}. {remedy}")
    except sqlite3.DatabaseError as error:
        if not database.is_corruption(error):
            raise
        await context.abort(grpc.StatusCode.DATA_LOSS, "The index was damaged and is being rebuilt. Try again.")


class Service(AgentBarServiceServicer):
    def __init__(self, runtime: Runtime, engine: Engine, broadcast: Broadcast, shut_down: Callable[[], None]) -> None:
        self._runtime, self._engine, self._broadcast, self._shut_down = runtime, engine, broadcast, shut_down
        self._status = Status(runtime, engine)
        self._graphs = Graphs(runtime.providers)
        self._workers = ThreadPoolExecutor(WORKERS, "query")
        self._local = threading.local()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    async def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        return await self._ask(context, lambda answers: self._status.report(answers.queries.db))

    async def Sync(self, request: pb.SyncRequest, context: Context) -> pb.SyncResponse:
        async with _as_status(context):
            await asyncio.wrap_future(self._engine.sync())
        return pb.SyncResponse()

    async def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        return await self._ask(context, lambda answers: answers.list_runs(request))

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> pb.GetRunResponse:
        return await self._ask(context, lambda answers: answers.get_run(request))

    async def ListEvents(self, request: pb.ListEventsRequest, context: Context) -> pb.ListEventsResponse:
        return await self._ask(context, lambda answers: answers.list_events(request))

    async def GetEventText(self, request: pb.GetEventTextRequest, context: Context) -> pb.GetEventTextResponse:
        return await self._ask(context, lambda answers: answers.get_event_text(request))

    async def ListInvocations(self, request: pb.ListInvocationsRequest, context: Context) -> pb.ListInvocationsResponse:
        return await self._ask(context, lambda answers: answers.list_invocations(request))

    async def ListEdges(self, request: pb.ListEdgesRequest, context: Context) -> pb.ListEdgesResponse:
        return await self._ask(context, lambda answers: answers.list_edges(request))

    async def ExplainRun(self, request: pb.ExplainRunRequest, context: Context) -> pb.ExplainRunResponse:
        return await self._ask(context, lambda answers: answers.explain_run(request))

    async def ListRequests(self, request: pb.ListRequestsRequest, context: Context) -> pb.ListRequestsResponse:
        return await self._ask(context, lambda answers: answers.list_requests(request))

    async def GetRequest(self, request: pb.GetRequestRequest, context: Context) -> pb.GetRequestResponse:
        return await self._ask(context, lambda answers: answers.get_request(request))

    async def GetGraph(self, request: pb.GetGraphRequest, context: Context) -> pb.GetGraphResponse:
        return await self._ask(context, lambda answers: self._graphs.page(answers, request))

    async def Analyze(self, request: pb.AnalyzeRequest, context: Context) -> pb.AnalyzeResponse:
        return await self._ask(context, lambda answers: answers.analyze(request))

    async def GetActiveView(self, request: pb.GetActiveViewRequest, context: Context) -> pb.GetActiveViewResponse:
        selection = await self._view_selection(request.filter, context)
        return pb.GetActiveViewResponse(view=self._broadcast.view(selection))

    async def WatchActiveView(
        self, request: pb.WatchActiveViewRequest, context: Context
    ) -> AsyncIterator[pb.WatchActiveViewResponse]:
        async with _as_status(context):
            async for view in self._broadcast.views(await self._view_selection(request.filter, context)):
                yield pb.WatchActiveViewResponse(view=view)

    async def WatchRequest(
        self, request: pb.WatchRequestRequest, context: Context
    ) -> AsyncIterator[pb.WatchRequestResponse]:
        run_id, _ = await self._ask(context, lambda answers: answers.queries.resolve(request.run))
        async with _as_status(context), aclosing(self._broadcast.requests(run_id, self._engine.follow)) as summaries:
            async for summary in summaries:
                yield pb.WatchRequestResponse(request=summary)

    async def Forget(self, request: pb.ForgetRequest, context: Context) -> pb.ForgetResponse:
        def choose(answers: Answers) -> list[str]:
            before = messages.milliseconds(request.before) or request.HasField("before")
            if not (request.run or request.project or before):
                raise messages.InvalidRequestError("Name a run, a project or a time to forget.")
            run_id = request.run and answers.queries.resolve(request.run)[0]
            return select_runs(answers.queries.db, run_id, request.project, before)

        run_ids = await self._ask(context, choose)
        if not request.dry_run:
            async with _as_status(context):
                await asyncio.wrap_future(self._engine.forget(run_ids))
        return pb.ForgetResponse(run_count=len(run_ids))

    async def Shutdown(self, request: pb.ShutdownRequest, context: Context) -> pb.ShutdownResponse:
        self._shut_down()
        return pb.ShutdownResponse()

    async def _view_selection(self, where: pb.Filter, context: Context) -> Selection:
        await self._broadcast.ready.wait()
        return (
            await self._ask(context, lambda answers: answers.view_selection(where)) if where.ByteSize() else Selection()
        )

    async def _ask(self, context: Context, question: Callable[[Answers], _T]) -> _T:
        async with _as_status(context):
            with self._engine.giving_way():
                return await asyncio.get_running_loop().run_in_executor(self._workers, self._answer, question)

    def _answer(self, question: Callable[[Answers], _T]) -> _T:
        local, generation = self._local, self._engine.generation
        try:
            if getattr(local, "generation", None) != generation:
                local.db, local.generation = database.open_for_reading(self._runtime.index_path), generation
            local.db.execute("BEGIN")
            try:
                with closing(Texts(local.db, self._runtime.catalog, self._runtime.detector)) as texts:
                    return question(Answers(self._runtime, Queries(local.db), texts))
            finally:
                local.db.rollback()
        except sqlite3.DatabaseError as error:
            if database.is_corruption(error):
                self._engine.report_damage(generation, error)
            raise
