"""The methods of HistoryService."""

import grpc

from agentbar.daemon.api.asking import Asker


def add_to(server: grpc.aio.Server, asker: Asker) -> str:
    """Returns the service's full name."""
    return ""
