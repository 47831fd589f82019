"""The calls of BillingService."""

from agentbar.clients.calls.connection import Connection


class BillingCalls(Connection):
    pass
