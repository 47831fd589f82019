"""What is only known of live work, as fields of API messages."""

from agentbar.daemon.model import Verdict
from agentbar.daemon.state.chain import Chain
from agentbar.v1 import agentbar_pb2 as pb


def describe_run(message: pb.Run, verdict: Verdict) -> None:
    pass


def describe_request(message: pb.RequestSummary, chain: Chain) -> None:
    pass
