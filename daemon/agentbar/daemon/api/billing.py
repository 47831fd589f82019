"""The methods of BillingService."""

import sqlite3

import grpc

from agentbar.daemon.api.asking import Asker
from agentbar.v1 import agentbar_pb2 as pb


def add_to(server: grpc.aio.Server, asker: Asker) -> str:
    """Returns the service's full name."""
    return ""


def problems(db: sqlite3.Connection) -> list[pb.Problem]:
    return []
