"""Runs the engine and serves the API on a Unix socket, until told to stop."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from agentbar.daemon.api import attention, billing, history
from agentbar.daemon.api.asking import Asker
from agentbar.daemon.api.broadcast import Broadcast
from agentbar.daemon.api.service import Service
from agentbar.daemon.ingest.engine import Engine
from agentbar.daemon.live.monitor import Snapshot
from agentbar.daemon.runtime import Runtime
from agentbar.v1 import agentbar_pb2 as pb
from agentbar.v1 import location
from agentbar.v1.agentbar_pb2_grpc import add_AgentBarServiceServicer_to_server
from agentbar.v1.release import VERSION

log = logging.getLogger(__name__)

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["AgentBarService"].full_name
GRACE_SECONDS = 0.2


class CannotListenError(Exception):
    pass


async def serve(runtime: Runtime, target: str) -> None:
    loop, stopping, broadcast = asyncio.get_running_loop(), asyncio.Event(), Broadcast(runtime)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stopping.set)

    def publish(snapshot: Snapshot) -> None:
        loop.call_soon_threadsafe(broadcast.publish, snapshot)

    with ExitStack() as cleanup:
        engine = Engine(runtime, publish)
        cleanup.callback(engine.stop)
        asker = Asker(runtime, engine)
        cleanup.callback(asker.close)
        server = await _server(asker, broadcast, stopping.set, target)
        await server.start()
        engine.start()
        log.info("AgentBar %s listens on %s", VERSION, location.socket_path())
        _tell_systemd("READY=1")
        await stopping.wait()
        broadcast.close()
        await server.stop(GRACE_SECONDS)
    log.info("Stopped")


async def _server(asker: Asker, broadcast: Broadcast, shut_down: Callable[[], None], target: str) -> grpc.aio.Server:
    server = grpc.aio.server()
    add_AgentBarServiceServicer_to_server(Service(asker, broadcast, shut_down), server)
    added = history.add_to(server, asker), billing.add_to(server, asker), attention.add_to(server, asker, broadcast)
    names = SERVICE_NAME, *filter(None, added)
    health_service = health.aio.HealthServicer()
    for name in names:
        await health_service.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection((*names, health.SERVICE_NAME, reflection.SERVICE_NAME), server)
    try:
        server.add_insecure_port(target)
    except RuntimeError:
        raise CannotListenError(f"Cannot listen on {location.socket_path()}. Remove what is in its place.") from None
    return server


def _tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
