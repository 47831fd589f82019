"""Costs in words, the same in every front end."""

from agentbar.clients.wording import NOT_RECORDED, plural, printable
from agentbar.v1 import agentbar_pb2 as pb


def cost(estimate: pb.Cost) -> str:
    """$1.23, <$0.01, "$1.23 (partial)", "unpriced" or "not recorded"."""
    if not estimate.HasField("usd"):
        return "unpriced" if estimate.unpriced_models else NOT_RECORDED
    tiny = 0 < estimate.usd < 0.01
    if estimate.partial:  # "Less than" would be a false claim.
        return f"${estimate.usd:,.{4 if tiny else 2}f} (partial)"
    return "<$0.01" if tiny else f"${estimate.usd:,.2f}"


def cost_caveats(totals: pb.Totals) -> str:
    caveats = ["Costs are estimates at list prices."]
    if totals.cost.unpriced_models:
        caveats.append(f"No price for {printable(', '.join(totals.cost.unpriced_models))}.")
    if totals.unrecorded_run_count:
        caveats.append(f"{plural(totals.unrecorded_run_count, 'run')} recorded no usage.")
    return " ".join(caveats)
