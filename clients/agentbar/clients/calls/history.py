"""The calls of HistoryService."""

from agentbar.clients.calls.connection import Connection


class HistoryCalls(Connection):
    pass
