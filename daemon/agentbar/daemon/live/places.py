"""Where the agent of a run can be reached. Looked up on demand, since it may take a look at every process."""

import os
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from agentbar.daemon.agents.descriptor import Agent
from agentbar.daemon.agents.pidfiles import PidFilePresence
from agentbar.daemon.live.judge import Judge
from agentbar.daemon.model import Mode, Run, Verdict
from agentbar.daemon.sources.processes import START_TOLERANCE_MS
from agentbar.daemon.sources.system import Process
from agentbar.daemon.state.chain import Chain
from agentbar.daemon.state.classify import is_recent
from agentbar.daemon.state.warnings import is_mid_turn

COARSE_TOLERANCE_MS = 60_000
START_UP_MS = 60_000  # From a launched process's start to its prompt.


class Whereabouts(StrEnum):
    """From the most helpful answer to the least."""

    TERMINAL = "terminal"
    SEVERAL = "several"
    NO_TERMINAL = "no_terminal"
    UNKNOWN = "unknown"
    EXITED = "exited"


class Place(Struct, frozen=True):
    process: Process
    tty: str
    pane: str
    directory: str
    ancestors: list[Process]


class Location(Struct, frozen=True):
    whereabouts: Whereabouts
    host: Run
    places: tuple[Place, ...] = ()
    estimated: bool = False


class Locator:
    def __init__(self, judge: Judge, agents: Mapping[str, Agent]) -> None:
        self._judge, self._agents, self._processes = judge, agents, judge.processes

    def locate(self, run: Run, chain: Chain, latest_of: Callable[[Run], tuple[Run, Verdict]]) -> Location:
        """The nearest terminal on the way up its chain. `latest_of` gives the last run of a run's session."""
        found = [self._locate(member, *latest_of(member)) for member in _hosts(run, chain)]
        for location in found:
            if location.whereabouts is Whereabouts.TERMINAL:
                return location
        order = list(Whereabouts)
        return min(reversed(found), key=lambda location: order.index(location.whereabouts))

    def _locate(self, run: Run, latest: Run, verdict: Verdict) -> Location:
        agent = self._agents.get(run.provider)
        if agent is None or not self._judge.checks_processes:
            return Location(Whereabouts.UNKNOWN, run)
        reader = self._judge.reader(run)
        tied = [self._processes.get(pid) for pid in (reader.pids(latest.writer.id) if reader else ())]
        pane = reader.pane(latest.writer.id) if isinstance(reader, PidFilePresence) else ""
        places = self._places([process for process in tied if process], pane)
        if with_terminal := tuple(place for place in places if place.tty):
            return _among(run, with_terminal, estimated=False)
        if verdict.open is False:
            return Location(Whereabouts.EXITED, run)
        if not verdict.open and latest.writer.leaves_presence:  # Its file is there, but cannot be checked.
            return Location(Whereabouts.UNKNOWN, run)
        # A tied process with no terminal may be a server that works for one.
        if not (places and latest.mode is Mode.HEADLESS):
            matched = self._places(self._matches(latest, agent, bool(verdict.open)))
            if with_terminal := tuple(place for place in matched if place.tty):
                return _among(run, with_terminal, estimated=True)
            places = places or matched
        if places or verdict.open:
            return Location(Whereabouts.NO_TERMINAL, run, places[:1], estimated=not verdict.open)
        if not (latest.directory and agent.resume(latest.writer)):
            return Location(Whereabouts.UNKNOWN, run)
        if is_mid_turn(latest, verdict) and is_recent(latest.tail.last_at, self._judge.now, self._judge.limits.fresh):
            return Location(Whereabouts.UNKNOWN, run)  # Something has only just written its log.
        return Location(Whereabouts.EXITED, run, estimated=True)

    def _matches(self, run: Run, agent: Agent, is_open: bool) -> list[Process]:
        """The agent's processes that name the session, or else ran in its directory when its last prompt came."""
        processes = self._processes
        others = {pid for key, pids in self._tied.items() if key != (run.provider, run.writer.id) for pid in pids}
        taken = {processes.terminal(pid) for pid in others} - {""}
        free = [
            process
            for process in processes.running(_programs(agent))
            if process.pid not in others and processes.terminal(process.pid) not in taken
        ]
        if named := [process for process in free if run.writer.id in processes.arguments(process.pid)]:
            return named
        directories = {os.path.realpath(path) for path in (run.directory, run.writer.directory) if path.startswith("/")}
        there = [process for process in free if processes.directory(process.pid) in directories]
        by = (run.started_at or run.tail.last_at) + (COARSE_TOLERANCE_MS if agent.coarse_times else START_TOLERANCE_MS)
        launched = run.mode is Mode.HEADLESS or run.origin is not None
        in_time = [
            process for process in there if (run.started_at - START_UP_MS) * launched <= process.started_at <= by
        ]
        if is_open and not launched and not any(processes.terminal(process.pid) for process in in_time):
            return there  # A later one has resumed it.
        return in_time

    def _places(self, processes: list[Process], pane: str = "") -> tuple[Place, ...]:
        """One for each terminal, as an agent may run as several processes. The latest start first."""
        places: dict[str, Place] = {}
        for process in sorted(processes, key=lambda process: (process.started_at, process.pid)):
            ancestors = self._processes.ancestors(process.pid)
            tty = self._own_terminal(process, ancestors)
            places.setdefault(tty, Place(process, tty, pane, self._processes.directory(process.pid), ancestors))
        return tuple(reversed(places.values()))

    def _own_terminal(self, process: Process, ancestors: list[Process]) -> str:
        """Some agents run their commands on a private terminal, which no tab shows."""
        tty = self._processes.terminal(process.pid)
        for ancestor in ancestors if tty else ():
            if self._processes.terminal(ancestor.pid) != tty:
                return "" if ancestor.pid in self._agent_pids else tty
        return tty

    @cached_property
    def _tied(self) -> dict[tuple[str, str], list[int]]:
        return self._judge.pids()

    @cached_property
    def _agent_pids(self) -> set[int]:
        programs = {name for agent in self._agents.values() for name in _programs(agent)}
        running = {process.pid for process in self._processes.running(programs)}
        return running.union(*self._tied.values())


def _hosts(run: Run, chain: Chain) -> Iterator[Run]:
    """The run and its ancestors, without built-in sub-agents, which have no process of their own."""
    by_id = {member.id: member for member in chain.runs}
    while run.depth and run.origin:
        if run.mode is not Mode.SUBAGENT:
            yield run
        run = by_id[run.origin.edge.parent_run_id]
    yield run


def _among(run: Run, places: tuple[Place, ...], estimated: bool) -> Location:
    return Location(Whereabouts.TERMINAL if len(places) == 1 else Whereabouts.SEVERAL, run, places, estimated)


def _programs(agent: Agent) -> set[str]:
    """A launcher that `needs` an option has a name too common to go by."""
    return {name for launcher in agent.launchers if not launcher.needs for name in launcher.names}
