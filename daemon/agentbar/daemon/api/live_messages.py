"""What is only known of live work, as fields of API messages."""

from agentbar.daemon.model import WILDCARD, Verdict
from agentbar.daemon.state.chain import Chain
from agentbar.daemon.state.warnings import RunWarning, WarningKind
from agentbar.v1 import agentbar_pb2 as pb

_WARNING_KINDS = {kind: pb.WarningKind.Value(f"WARNING_KIND_{kind.name}") for kind in WarningKind}


def describe_run(message: pb.Run, verdict: Verdict) -> None:
    message.doing = verdict.doing.replace(WILDCARD, "…")
    if verdict.open is not None:
        message.session_open = verdict.open


def describe_request(message: pb.RequestSummary, chain: Chain) -> None:
    message.warnings.extend(map(warning_message, chain.all_warnings))


def warning_message(warning: RunWarning) -> pb.Warning:
    text = warning.message.replace(WILDCARD, "…")
    message = pb.Warning(kind=_WARNING_KINDS[warning.kind], run_id=warning.run_id, message=text)
    if warning.resets_at:
        message.resets_at.FromMilliseconds(warning.resets_at)
    return message
