"""The methods of AttentionService."""

import grpc

from agentbar.daemon.api.asking import Asker
from agentbar.daemon.api.broadcast import Broadcast


def add_to(server: grpc.aio.Server, asker: Asker, broadcast: Broadcast) -> str:
    """Returns the service's full name."""
    return ""
