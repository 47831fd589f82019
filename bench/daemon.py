"""Measures the real daemon and CLI on one home."""

import os
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, islice
from pathlib import Path

import psutil

from agentbar.v1 import agentbar_pb2 as pb
from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.world import BIN, World, wait_for

Figures = Iterator[tuple[str, str]]

AGENTS = 10
WRITE_SECONDS = 2
POLL_SECONDS = 0.25
USAGE_KEYS = ("day", "month", "model", "project", "session", "day and model")
SOAK_SAMPLES = 10


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cpu_of(command: list[str], env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Writer:
    """An agent at work, whose every line the active view shows as a new event."""

    def __init__(self, world: World, path: Path | None = None) -> None:
        self._world, earlier = world, datetime.now(UTC) - timedelta(minutes=1)
        self._log = Rollout(earlier) if path and "rollout" in path.name else ClaudeSession(world.home, start=earlier)
        if path:
            self._log.path, self._log.records = path, []
        self.path = Path(self._log.path)
        self._size = self.path.stat().st_size if path else 0
        self.prompt = f"Live work {id(self)}"
        self._log.prompt(self.prompt)
        self.events = 1
        self.write()

    def write(self) -> None:
        if isinstance(self._log, Rollout):
            self._log.think("Still at it").save(self._world)
        else:
            self._log.thought("Still at it")
        self.events += 1

    def undo(self) -> None:
        os.truncate(self.path, self._size) if self._size else self.path.unlink()


class Subscriber:
    def __init__(self, world: World) -> None:
        self._seen: dict[str, int] = {}
        self._news = threading.Condition()
        threading.Thread(target=self._listen, args=(world.client.watch(),), daemon=True).start()

    def delay(self, writer: Writer) -> float:
        def write_and_hear() -> None:
            writer.write()
            with self._news:
                assert self._news.wait_for(lambda: self._seen.get(writer.prompt, 0) >= writer.events, 120)

        return timed(write_and_hear)

    def _listen(self, views: Iterator[pb.ActiveView]) -> None:
        for view in views:
            with self._news:
                self._seen = {request.root.prompt: request.root.event_count for request in view.requests}
                self._news.notify()


class Bench:
    def __init__(self, world: World, seconds: float) -> None:
        self._world, self._client, self._seconds = world, world.client, seconds
        self.cold_cpu = 0.0

    def cold_while_used(self) -> Figures:
        """The same cold index, with a subscriber, a writing agent and a query four times a second."""
        world, writer = self._world, Writer(self._world)
        try:
            started = time.perf_counter()
            client = world.start(sync=False)
            views = client.watch()
            next(view for view in views if view.requests)
            yield "First active view from cold", f"{time.perf_counter() - started:.2f} s"
            subscriber, queries, updates = Subscriber(world), [0.0], [0.0]
            while next(views).progress.indexing and client.active_view().progress.indexing:
                queries.append(timed(lambda: next(client.runs(page_size=100))))
                updates.append(subscriber.delay(writer))
                time.sleep(POLL_SECONDS)
            yield "Slowest query and live update during it", f"{max(queries) * 1e3:.0f} and {max(updates) * 1e3:.0f} ms"
            world.stop()
        finally:
            writer.undo()

    def cold(self) -> Figures:
        wall = timed(self._world.start)
        self.cold_cpu = self._cpu()
        yield "Cold index, CPU and wall", f"{self.cold_cpu:.1f} and {wall:.1f} s"
        yield "Index on disk, WAL included", f"{self._client.status().index_bytes / 1e6:.1f} MB"

    def queries(self, words: list[str]) -> Figures:
        client = self._client
        some = (request.root.id for request in islice(client.requests(), 100))
        for name, call, rounds in (
            ("Active view", client.active_view, 100),
            ("A page of 100 runs", lambda: next(client.runs(page_size=100)), 100),
            (
                "A request's graph",
                lambda: client.graph(next(some)),
                min(100, len(list(islice(client.requests(), 100)))),
            ),
            ("Analysis of the whole history", client.analyze, 9),
            ("A page of failed runs", lambda: next(client.runs(pb.Filter(states=[pb.STATE_FAILED]), 100), None), 9),
            ("A page of 50 sessions", lambda: next(client.sessions(page_size=50)), 30),
            ("Search for the commonest word, first page", lambda: next(client.search(words[0]), None), 9),
            ("Search for a word of middling use", lambda: next(client.search(words[1_000]), None), 9),
            ("Search for a command", lambda: next(client.search('"git diff" src'), None), 9),
            *((f"Usage by {key}", partial(self._usage, key), 9) for key in USAGE_KEYS),
        ):
            yield f"{name}, median", f"{statistics.median(timed(call) for _ in range(rounds)) * 1e3:.1f} ms"

    def _usage(self, keys: str) -> None:
        self._client.usage(keys.split(" and "))

    def command_line(self) -> Figures:
        bare = [sys.executable, "-c", "import grpc, agentbar.v1.agentbar_pb2_grpc"]
        commands = [bare, [f"{BIN}/agentbarctl"], [f"{BIN}/agentbarctl", "runs", "--json"]]
        rounds = [[cpu_of(command, self._world.env) for command in commands] for _ in range(15)]
        base, view, runs = map(statistics.median, zip(*rounds, strict=True))
        yield "`agentbarctl` and `runs --json`, over importing grpc", f"{view / base:.2f}x and {runs / base:.2f}x"

    def live(self) -> Figures:
        world = self._world
        logs = (log for folder in (".claude", ".codex") for log in (world.home / folder).rglob("*.jsonl"))
        largest = sorted(logs, key=lambda log: -log.stat().st_size)[:2]
        writers = [Writer(world, path) for path in (*largest, *[None] * (AGENTS - len(largest)))]
        try:
            subscriber, delays = Subscriber(world), []
            self._client.sync()
            started, cpu = time.perf_counter(), self._cpu()
            for turn in count():
                if (due := turn * WRITE_SECONDS / AGENTS) >= self._seconds:
                    break
                time.sleep(max(0, started + due - time.perf_counter()))
                delays.append(subscriber.delay(writers[turn % AGENTS]))
            share = (self._cpu() - cpu) / (time.perf_counter() - started)
            yield (
                "Ten agents writing: delay to a subscriber, p95",
                f"{statistics.quantiles(delays, n=20)[-1] * 1e3:.0f} ms",
            )
            yield "CPU during that", f"{share:.1%} of a core"
            yield "Peak and settled memory", f"{self._peak_memory() / 1e6:.0f} and {self._memory() / 1e6:.0f} MB"
        finally:
            for writer in writers:
                writer.undo()
            self._client.sync()

    def soak(self, seconds: float) -> Figures:
        """Ten agents write five times as fast as in `live`, while subscribers come and go and queries run."""
        client, writers, samples = self._client, [Writer(self._world) for _ in range(AGENTS)], []
        subscriber, started = Subscriber(self._world), time.perf_counter()
        for turn in count():
            if len(samples) <= (time.perf_counter() - started) / seconds * SOAK_SAMPLES:
                samples.append(f"{self._memory() / 1e6:.1f}")
            if len(samples) > SOAK_SAMPLES:
                break
            subscriber.delay(writers[turn % AGENTS])
            if turn % 50 == 0:
                next(client.watch())
                next(client.runs(page_size=100))
            time.sleep(WRITE_SECONDS / AGENTS / 5)
        yield f"Memory over {seconds / 60:.0f} minutes of appends, in MB", " ".join(samples)

    def idle(self) -> Figures:
        cpu, seconds = self._cpu(), 2 * self._seconds
        time.sleep(seconds)
        yield "Idle CPU", f"{(self._cpu() - cpu) / seconds:.3%} of a core"

    def restart(self) -> Figures:
        world = self._world
        world.stop()
        started = time.perf_counter()
        world.start(sync=False)
        wait_for(lambda: not self._client.active_view().progress.indexing, timeout=600)
        read = self._client.status().work.bytes_read
        yield "Warm restart until in sync", f"{time.perf_counter() - started:.2f} s, {read} bytes of logs read"

    def _cpu(self) -> float:
        pid = self._world.daemon.pid
        if sys.platform == "linux":  # The process's own CPU clock is far finer than the ticks in /proc.
            return time.clock_gettime(~pid << 3 | 2)
        return float(sum(psutil.Process(pid).cpu_times()[:2]))

    def _memory(self) -> int:
        return int(psutil.Process(self._world.daemon.pid).memory_info().rss)

    def _peak_memory(self) -> float:
        status = Path(f"/proc/{self._world.daemon.pid}/status")
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 if status.exists() else float("nan")
