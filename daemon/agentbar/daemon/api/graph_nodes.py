"""The laid-out graph as API messages."""

from agentbar.daemon.api.messages import CONFIDENCES, STATES, set_time
from agentbar.daemon.trace.steps import LinkKind, Node, NodeKind
from agentbar.v1 import agentbar_pb2 as pb

_NODE_KINDS = {kind: pb.NodeKind.Value(f"NODE_KIND_{kind.name}") for kind in NodeKind}
_LINK_KINDS = {kind: pb.LinkKind.Value(f"LINK_KIND_{kind.name}") for kind in LinkKind}


def node_message(node: Node) -> pb.GraphNode:
    """The caller fills in `run` on a run's node."""
    message = pb.GraphNode(
        id=node.id,
        kind=_NODE_KINDS[node.kind],
        run_id=node.run_id,
        column=node.column,
        lane=node.lane,
        label=node.label,
        detail=node.detail,
        state=STATES[node.state] if node.state else pb.STATE_UNSPECIFIED,
        event_indexes=node.event_indexes,
        count=node.count,
        invocation_id=node.invocation_id,
        launch_failed=node.launch_failed,
        path=node.path,
    )
    set_time(message.time, node.at)
    if fold := node.fold:
        message.fold.first_event_index, message.fold.last_event_index = fold.first_event, fold.last_event
        message.fold.edit_count = fold.edit_count
        if node.at:
            message.fold.duration.FromMilliseconds(max(node.until - node.at, 0))
    for link in node.links:
        message.links.add(
            from_node_id=link.from_node_id,
            kind=_LINK_KINDS[link.kind],
            child_run_id=link.child_run_id,
            confidence=CONFIDENCES[link.confidence] if link.confidence else pb.CONFIDENCE_UNSPECIFIED,
            column=link.column,
        )
    return message
