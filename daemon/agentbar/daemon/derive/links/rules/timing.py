"""When a launch's child can start, and how well a run's times fit a call's."""

from enum import IntEnum

from agentbar.daemon.derive.links.rules.facts import (
    AT_ONCE,
    DETACHED_WAIT,
    EXIT_TIME,
    LONG_WAIT,
    LOOK_BACK,
    MINUTE,
    PROMPTLY,
    SLACK,
    Child,
    Offer,
)
from agentbar.daemon.model import InvocationKind

STAMP_ERROR = 300  # By which a child's last record can seem to follow the return of its call.


class Timing(IntEnum):
    LATE = 0  # Over a minute after a call that had returned.
    AFTER = 1  # The call should have waited for it, but returned before it started or before it ended.
    FITS = 2


class Ending(IntEnum):
    """How soon after a run's end its call returned."""

    APART = 0
    SOON = 1
    AT_ONCE = 2


def last_start(offer: Offer) -> int:
    """The latest that a child of this launch can start."""
    launch = offer.launch
    if offer.kind is InvocationKind.MENTION:
        latest = offer.at + PROMPTLY
    elif untimed(offer):
        latest = offer.at + (0 if offer.failed else LONG_WAIT)
    elif not offer.ended_at:
        latest = offer.at + LOOK_BACK
    elif launch.detached and not offer.failed:
        latest = offer.ended_at + (LONG_WAIT if launch.repeats else DETACHED_WAIT)
    elif offer.failed or launch.repeats:
        latest = offer.ended_at + SLACK
    else:
        latest = max(offer.ended_at + SLACK, offer.at + PROMPTLY)
    return min(latest, offer.at + LOOK_BACK)


def in_window(offer: Offer, child: Child) -> bool:
    return 0 < offer.at <= child.started_by and child.started_at <= last_start(offer)


def during(offer: Offer, child: Child) -> bool:
    is_open = not offer.ended_at or child.started_at <= offer.ended_at + SLACK
    return is_open and offer.kind is not InvocationKind.MENTION


def lateness(offer: Offer, child: Child) -> int:
    """From the likely start of the launch. A call that leaves its work running returns just after any approval."""
    delay = child.started_at - offer.at
    returned_at = offer.returned_at or (offer.ended_at if offer.launch.detached else 0)
    return min(delay, abs(child.started_at - returned_at)) if returned_at else delay


def timing(offer: Offer, child: Child) -> Timing:
    if offer.launch.detached or offer.kind is InvocationKind.MENTION or untimed(offer):
        return Timing.FITS if during(offer, child) or lateness(offer, child) <= PROMPTLY else Timing.LATE
    outlived = offer.ended_at and child.ended_at > offer.ended_at + SLACK
    return Timing.FITS if during(offer, child) and not outlived else Timing.AFTER


def ending(call_ended_at: int, child: Child) -> Ending:
    gap = call_ended_at - child.ended_at
    if not (call_ended_at and child.ended_at and -STAMP_ERROR <= gap <= EXIT_TIME):
        return Ending.APART
    return Ending.AT_ONCE if gap <= AT_ONCE else Ending.SOON


def untimed(offer: Offer) -> bool:
    """The log gives the time of the prompt, not of the call."""
    return offer.coarse and (offer.at % MINUTE == 0 or offer.ended_at == offer.at)


def duration(milliseconds: int) -> str:
    seconds = max(milliseconds, 0) / 1000
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
