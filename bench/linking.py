"""Writes a busy day as logs, has the real daemon link it, and scores the edges beside the base rule's.

Run it as `python -m bench.linking [SEED...]`.
"""

import sys
import tempfile
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from agentbar.v1 import agentbar_pb2 as pb
from bench.busy_day import Day, Run
from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.world import World

MORNING = datetime(2026, 3, 2, 9, tzinfo=UTC)
BASE_RULE_MS = 60_000

Place = tuple[str, int]  # A session's id, and a run's number in it.
Parents = dict[Place, Place]


@dataclass
class Score:
    truth: Parents
    found: Parents

    @property
    def right(self) -> int:
        return len(self.found.items() & self.truth.items())

    @property
    def precision(self) -> float:
        return self.right / len(self.found)

    @property
    def recall(self) -> float:
        return self.right / len(self.truth)

    def __str__(self) -> str:
        counts = f"{self.right} of {len(self.truth)} found, {len(self.found) - self.right} false"
        return f"precision {self.precision:.2%}, recall {self.recall:.2%} ({counts})"


@dataclass
class Report:
    linker: Score
    base_rule: Score
    confirmed: set[Place]
    ambiguous: set[Place]


def write_logs(day: Day, world: World) -> None:
    sessions: dict[str, list[Run]] = {}
    for run in day.runs:
        sessions.setdefault(run.session, []).append(run)
    for runs in sessions.values():
        (_write_claude if runs[0].provider == "claude" else _write_codex)(runs, world)


def _write_claude(runs: list[Run], world: World) -> None:
    first = runs[0]
    marks_starts = first.session < "8"  # Half the sessions are of a version that does not say when a call begins.
    version = "2.1.358" if marks_starts else "2.1.100"
    log = ClaudeSession(world.home, first.session, cwd=first.directory, headless=first.headless, version=version)

    def at(seconds: float) -> ClaudeSession:
        log.clock = MORNING + timedelta(seconds=seconds - 1)  # Each record adds a second.
        return log

    for run in runs:
        at(run.start).prompt(run.prompt)
        notifications = []
        for call in run.calls:
            at(call.at).bash(call.command, run_in_background=call.background)
            if marks_starts and call.started:
                at(call.started + 1).started()
            if call.background:
                at(call.started + 0.1).result("Running in the background.", backgroundTaskId=log.last_call)
                notifications.append((call.ended, log.last_call))
            else:
                at(call.ended).result(call.output, error=call.failed)
        for ended, call_id in sorted(notifications):
            at(ended).notify(call_id, call_id)
        at(run.end).say(run.answer, stop="end_turn")
        if hook := run.hook:
            fired = [{"command": hook.command, "durationMs": round(1000 * (hook.ended - hook.at))}]
            at(hook.ended).record("system", subtype="stop_hook_summary", hookInfos=fired)
        if not run.headless:
            log.record("system", subtype="turn_duration")


def _write_codex(runs: list[Run], world: World) -> None:
    first = runs[0]
    meta = {"source": {"subagent": "review"}, "parent_thread_id": first.reviews_for} if first.reviews_for else {}
    began = MORNING + timedelta(seconds=first.start)
    log = Rollout(began, first.directory, id=first.session, headless=first.headless, **meta)

    def at(seconds: float) -> Rollout:
        log.clock = MORNING + timedelta(seconds=seconds)
        return log

    for run in runs:
        at(run.start).prompt(run.prompt)
        for call in run.calls:
            at(call.at).shell(call.command)
            at(call.ended).result(call.output, exit_code=int(call.failed))
        at(run.end).answer(run.answer)
    log.save(world)


def base_rule(runs: list[pb.Run], invocations: Iterable[pb.Invocation]) -> dict[str, str]:
    """Each launch takes the earliest free run of its agent that starts in its directory within a minute."""
    runs = sorted(runs, key=lambda run: run.started_at.ToMilliseconds())
    starts = [run.started_at.ToMilliseconds() for run in runs]
    parents: dict[str, str] = {}
    for launch in sorted(invocations, key=lambda launch: launch.time.ToMilliseconds()):
        at = launch.time.ToMilliseconds()
        for run in runs[bisect_left(starts, at) : bisect_right(starts, at + BASE_RULE_MS)]:
            if run.provider == launch.target and launch.directory in ("", run.project) and run.id not in parents:
                parents[run.id] = launch.run_id
                break
    return parents


def measure(day: Day, world: World) -> Report:
    write_logs(day, world)
    client = world.start()
    runs, edges = list(client.runs()), list(client.edges())
    place = {run.id: (run.session_id, run.index) for run in runs}
    truth = {(run.session, run.number): (run.parent.session, run.parent.number) for run in day.runs if run.parent}
    # Only the linker finds the launches in scripts, so the base rule does not get them.
    visible = (launch for launch in client.invocations() if launch.target in launch.command)
    # A review thread names its outer thread, so that edge takes no finding and does not count.
    given = {(run.session, run.number) for run in day.runs if run.form == "review thread"}
    found = {place[edge.child_run_id]: place[edge.parent_run_id] for edge in edges}
    for child in given:
        if found.get(child) == truth.pop(child):
            del found[child]
    return Report(
        Score(truth, found),
        Score(truth, {place[child]: place[parent] for child, parent in base_rule(runs, visible).items()}),
        {place[edge.child_run_id] for edge in edges if edge.confidence == pb.CONFIDENCE_CONFIRMED} & found.keys(),
        {place[edge.child_run_id] for edge in edges if edge.ambiguous},
    )


def main(seeds: Iterable[int]) -> None:
    for seed in seeds:
        day = Day(seed)
        with tempfile.TemporaryDirectory(prefix="ab", dir="/tmp") as folder, closing(World(folder)) as world:
            report = measure(day, world)
        found, truth = report.linker.found, report.linker.truth
        false = {child for child, _ in found.items() - truth.items()}
        missed = {child for child, _ in truth.items() - found.items()}
        forms = Counter(run.form for run in day.runs if (run.session, run.number) in missed)
        print(f"seed {seed}: {day.launches} launching calls, {len(day.runs)} runs")
        print(f"  linker     {report.linker}")
        print(f"  base rule  {report.base_rule}")
        print(f"  false edges: {len(false & report.ambiguous)} ambiguous, {len(false & report.confirmed)} confirmed")
        made = Counter(run.form for run in day.runs)
        print(f"  missed: {', '.join(f'{n} of {made[form]} {form}' for form, n in forms.most_common()) or 'none'}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or range(11, 16))
