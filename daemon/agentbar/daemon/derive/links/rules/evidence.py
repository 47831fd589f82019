"""Weighs one launch against one run: what speaks for the pair, or what rules it out."""

import re
from enum import IntEnum

from agentbar.daemon.derive.links.rules.facts import (
    EXIT_TIME,
    LOOK_BACK,
    MINUTE,
    SLACK,
    Child,
    Claim,
    Echo,
    Grade,
    Offer,
    Sighting,
    to_the_minute,
)
from agentbar.daemon.derive.links.rules.sightings import distinctive
from agentbar.daemon.derive.links.rules.wording import Wording, compare
from agentbar.daemon.model import InvocationKind, Mode

PROMPTLY = MINUTE
DETACHED_WAIT = 10 * MINUTE
LONG_WAIT = 30 * MINUTE  # For a detached loop, and for a call whose time is only roughly known.
BLIND_WAIT = 10 * MINUTE  # With nothing but time and place to go by, however long the call stays open.

_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PRIVATE = re.compile(r"^/private(?=/(tmp|var|etc)(/|$))")
_ECHOES = {Echo.FAINT: "agrees with its answer", Echo.PART: "holds part of its answer", Echo.WHOLE: "holds its answer"}


class Place(IntEnum):
    ELSEWHERE = 0
    NESTED = 1
    UNKNOWN = 2
    SAME = 3


class Timing(IntEnum):
    LATE = 0  # Over a minute after a call that had returned.
    AFTER = 1  # The call should have waited for it, but returned before it started or before it ended.
    FITS = 2


class Key(IntEnum):
    """An id that ties the two together."""

    NONE = 0
    SESSION = 1  # A sub-agent names the parent's session, but no call.
    CHILD = 2


def last_start(offer: Offer) -> int:
    """The latest that a child of this launch can start."""
    launch = offer.launch
    if offer.kind is InvocationKind.MENTION:
        latest = offer.at + PROMPTLY
    elif _untimed(offer):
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


def weigh(offer: Offer, child: Child, sighting: Sighting) -> Claim | str:
    """The launch's claim on the run, or why it has none."""
    if (offer.provider, offer.session_id) == (child.provider, child.session_id):
        return "The run is in the launching session itself."
    if offer.launch.target != child.provider:
        return "The run is another agent's."
    if offer.launch.traceless:
        return f"With {offer.launch.traceless} a launch leaves no transcript."
    if offer.launch.session_id not in ("", child.session_id):
        return "The call names another session."
    if offer.kind is InvocationKind.SUBAGENT:
        return _weigh_subagent(offer, child) if child.is_subagent else "The run is not a built-in sub-agent."
    if child.is_subagent:
        return "The run is a built-in sub-agent, which no command starts."
    if offer.hidden:
        return _weigh_hidden(offer, child, sighting)
    if not _in_window(offer, child):
        return "The run did not start while the launch could have started it."
    wording = compare(offer.launch.prompts, child.prompt)
    if wording is Wording.DIFFERENT and not _may_be_reworded(offer, child, sighting):
        return "The run has another prompt."
    pair = _Pair(offer, child, sighting, wording)
    return pair.wrong_session() or pair.contradiction() or pair.too_little() or pair.claim()


def kinship(child: Child, parent_run_id: str, number: int) -> Claim:
    """The claim of a run that was under way in the session which a sub-agent names as its parent."""
    evidence = "The sub-agent's log names the parent's session, and this run was its latest at the time."
    grade = Grade(Key.SESSION)
    return Claim(child.id, parent_run_id, "", -1, grade, child.started_at, number, False, False, True, evidence)


class _Pair:
    """A command, MCP call or mention, and a run that started in time for it."""

    def __init__(self, offer: Offer, child: Child, sighting: Sighting, wording: Wording) -> None:
        self.offer, self.launch, self.child, self.sighting = offer, offer.launch, child, sighting
        self.mention = offer.kind is InvocationKind.MENTION
        self.delay = child.started_at - offer.at
        self.during = _during(offer, child)
        self.wording = wording
        self.worded = self.wording >= Wording.WITHIN
        self.answered = sighting.echo >= Echo.PART
        self.place = _place(self.launch.directory, child.directory)
        self.timing = self._timing()
        self.awaited = not self.launch.detached and 0 < child.ended_at <= offer.ended_at <= child.ended_at + SLACK
        self.addressed = _addresses(offer, child)
        outlasts = self.launch.detached and not self.mention
        self.identified = (self.addressed or sighting.named) and (self.during or outlasts)

    def wrong_session(self) -> str:
        launch, child = self.launch, self.child
        if launch.forks and launch.resumes == child.session_id:
            return "The launch forks this session, so its child is in a new one."
        if launch.resumes and not launch.forks:
            if not self.addressed and _SESSION_ID.fullmatch(launch.resumes):
                return "The launch resumes another session."
            if child.first and not (self.worded or self.addressed or self.identified):
                return "The launch resumes a session, but the run opens a new one."
        elif not child.first and not self.addressed and not (launch.forks and self.worded):
            return "The launch opens a new session, but the run continues an old one."
        return ""

    def contradiction(self) -> str:
        launch, child = self.launch, self.child
        if self.identified:
            return ""
        # A session keeps the mode that it was opened in, and without a terminal any launch is headless.
        if Mode.UNKNOWN not in (launch.mode, child.mode) and launch.mode is not child.mode:
            excused = self.worded and (not child.first or child.mode is Mode.HEADLESS)
            if not excused:
                return f"The launch is {launch.mode}, but the session is {child.mode}."
        if self.place < Place.UNKNOWN and not (self.answered or self.addressed or self._may_have_moved()):
            return "The run is in another directory."
        return ""

    def too_little(self) -> str:
        offer, child = self.offer, self.child
        if self.identified or self.answered:
            return ""
        if offer.failed and not self._failed_with_it():
            return "The call failed or was refused, and nothing shows that it started this run."
        if self.worded:
            return ""
        if self.mention or self.launch.uncertain:
            return "A command that may not have run needs its prompt to match."
        patience = LOOK_BACK if offer.ended_at and self.launch.repeats else BLIND_WAIT
        if self.delay > (patience if self.during else PROMPTLY) and not self.addressed:
            return "The run started too late to be matched by time and place alone."
        if not self.during and not self.launch.detached and not _untimed(offer) and child.mode is Mode.INTERACTIVE:
            return "A person's session that opened after the call had returned needs its prompt to match."
        return ""

    def claim(self) -> Claim:
        # An id that is printed for a run with another prompt may be relayed or listed: it counts like an answer.
        doubtful = self.sighting.named and self.wording is Wording.DIFFERENT and not self.addressed
        grade = Grade(
            Key.CHILD if self.identified and not doubtful else Key.NONE,
            not self.mention,
            self.worded and self.timing is not Timing.LATE,
            Echo.WHOLE if doubtful else self.sighting.echo,
            self.place,
            self.timing,
            self.wording + 1,
            self.awaited,
        )
        return _claim(self.offer, self.child, grade, self.identified, self._evidence())

    def _timing(self) -> Timing:
        offer = self.offer
        if self.launch.detached or self.mention or _untimed(offer):
            return Timing.FITS if self.during or self.delay <= PROMPTLY else Timing.LATE
        outlived = offer.ended_at and self.child.ended_at > offer.ended_at + SLACK
        return Timing.FITS if self.during and not outlived else Timing.AFTER

    def _may_have_moved(self) -> bool:
        """An earlier `cd` or a symbolic link can hide where a command runs."""
        if not self.worded or self.mention or self.offer.failed:
            return False
        return self.place is Place.NESTED or (self.during and self.timing is Timing.FITS and not self.launch.repeats)

    def _failed_with_it(self) -> bool:
        """A failing child ends just before its call does, and a killed one never ends."""
        if not self.child.ended_at:
            return self.worded or (self.place is Place.SAME and self.delay <= PROMPTLY)
        early = self.offer.ended_at - self.child.ended_at
        return early >= -SLACK and (self.worded or early <= EXIT_TIME)

    def _evidence(self) -> str:
        facts = []
        if self.sighting.named:
            facts.append("the call's output gives its session id")
        elif self.addressed:
            facts.append("the call names its session id")
        if self.worded:
            source = "a command that the assistant only wrote down" if self.mention else "the command"
            facts.append(f"its prompt {'is' if self.wording is Wording.SAME else 'contains'} the one in {source}")
        if self.sighting.echo:
            facts.append(f"the call's output {_ECHOES[self.sighting.echo]}")
        if self.awaited and not self.identified:
            facts.append("the call returned as it ended")
        where = {Place.SAME: " in the same directory", Place.UNKNOWN: ""}.get(self.place, " in another directory")
        start = f"The run started {_duration(self.delay)} after the {'message' if self.mention else 'call'}{where}"
        return f"{start}; {'; '.join(facts) or 'nothing but agent, time and place links them'}."


def _weigh_subagent(offer: Offer, child: Child) -> Claim | str:
    launch = offer.launch
    direct = child.parent_session == offer.session_id
    opens = child.first and not launch.resumes
    if launch.session_id and (opens or (not child.first and _in_window(offer, child))):
        return _delegation(offer, child, Key.CHILD, True, "The parent's log gives the sub-agent's id for this call.")
    if not direct and child.parent_session not in ("", offer.parent_session):
        return "The sub-agent names another parent."
    if opens and child.parent_call and child.parent_call == offer.call_id:
        return _delegation(offer, child, Key.CHILD, True, "The sub-agent's log names the call that started it.")
    timely = _in_window(offer, child) if child.started_at else direct
    if not opens or child.parent_call or not timely:
        return "Another call gave the sub-agent this task."
    if compare(launch.prompts, child.prompt) < Wording.WITHIN:
        return "The sub-agent has another task."
    confirmed = direct and not child.inline
    proof = ", and its log names the parent's session" if confirmed else "; no id links the two"
    return _delegation(offer, child, Key.SESSION, confirmed, f"The sub-agent's prompt is this call's task{proof}.")


def _delegation(offer: Offer, child: Child, key: Key, confirmed: bool, evidence: str) -> Claim:
    wording = compare(offer.launch.prompts, child.prompt)
    grade = Grade(key, prompt=wording >= Wording.WITHIN, timing=_in_window(offer, child), wording=wording + 1)
    return _claim(offer, child, grade, confirmed, evidence)


def _weigh_hidden(offer: Offer, child: Child, sighting: Sighting) -> Claim | str:
    place = _place(offer.launch.directory, child.directory)
    telling = sighting.echo >= Echo.PART and (place > Place.ELSEWHERE or distinctive(child.answer))
    if child.mode is Mode.INTERACTIVE or not (sighting.named or telling):
        return "The command may hide a launch, but its output does not identify the run."
    grade = Grade(Key.CHILD if sighting.named else Key.NONE, answer=sighting.echo, directory=place, timing=Timing.FITS)
    shown = "gives its session id" if sighting.named else "holds its answer"
    evidence = f"The run started during a command that may hide a launch, and the call's output {shown}."
    return _claim(offer, child, grade, sighting.named, evidence)


def _claim(offer: Offer, child: Child, grade: Grade, confirmed: bool, evidence: str) -> Claim:
    return Claim(
        child.id,
        offer.run_id,
        offer.id,
        offer.event_index,
        Grade(*map(int, grade)),
        child.started_at,
        offer.at,
        not offer.launch.repeats,
        offer.hidden,
        confirmed,
        evidence,
    )


def _in_window(offer: Offer, child: Child) -> bool:
    return 0 < offer.at <= child.started_by and child.started_at <= last_start(offer)


def _during(offer: Offer, child: Child) -> bool:
    is_open = not offer.ended_at or child.started_at <= offer.ended_at + SLACK
    return is_open and offer.kind is not InvocationKind.MENTION


def _addresses(offer: Offer, child: Child) -> bool:
    return child.session_id in (offer.launch.session_id, offer.launch.resumes)


def _may_be_reworded(offer: Offer, child: Child, sighting: Sighting) -> bool:
    """A slash command or a wrapper can change a prompt, so an id or an answer may overrule it."""
    identified = sighting.named or sighting.echo >= Echo.PART or _addresses(offer, child)
    return identified and not offer.launch.repeats and _during(offer, child)


def _untimed(offer: Offer) -> bool:
    """The log gives the time of the prompt, not of the call."""
    return to_the_minute(offer.provider, offer.at) or (offer.provider == "cursor" and offer.ended_at == offer.at)


def _place(expected: str, actual: str) -> Place:
    if not expected or not actual:
        return Place.UNKNOWN
    if expected == actual:
        return Place.SAME
    one, other = (_PRIVATE.sub("", path).rstrip("/") + "/" for path in (expected, actual))
    if one == other:
        return Place.SAME
    return Place.NESTED if one.startswith(other) or other.startswith(one) else Place.ELSEWHERE


def _duration(milliseconds: int) -> str:
    seconds = max(milliseconds, 0) / 1000
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
