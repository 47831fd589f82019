"""The calls of AttentionService."""

from agentbar.clients.calls.connection import Connection


class AttentionCalls(Connection):
    pass
