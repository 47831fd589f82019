"""Real processes: a stand-in for an agent runs a silent script, which starts a stand-in for another."""

import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from agentbar.v1 import agentbar_pb2 as pb
from tests.links.test_linker import edges
from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.world import wait_for

SCRIPT = "sleep 600 & echo $!; wait"
SERVER = """import fcntl, os, sys
for path in sys.argv[2:]:
    fcntl.flock(os.open(path, os.O_RDWR), fcntl.LOCK_EX)
os.system(sys.argv[1])"""


@pytest.fixture
def spawn():
    """Runs a shell that prints a pid, and gives the shell's pid and that one."""
    shells = []

    def run(command):
        shells.append(subprocess.Popen(["sh", "-c", command], stdout=subprocess.PIPE, start_new_session=True))
        return shells[-1].pid, int(shells[-1].stdout.readline())

    yield run
    for shell in shells:
        os.killpg(shell.pid, signal.SIGKILL)
        shell.communicate()


def live(world, pid, prompt, age=1, headless=True):
    session = ClaudeSession(world.home, start=datetime.now(UTC) - timedelta(seconds=age), headless=headless)
    session.status("busy", pid=pid)
    return session.prompt(prompt)


def cast(world, spawn, command="./nightly.sh"):
    """The parent in its call, a stranger that starts meanwhile, and the pid that is to be the child's."""
    parent_pid, child_pid = spawn(f"sh -c '{SCRIPT}'; true")
    parent = live(world, parent_pid, "Do the nightly work.", age=4, headless=False).bash(command).started()
    world.client.sync()
    return parent, live(world, spawn(SCRIPT)[1], "A person's question."), child_pid


def facts(world):
    with closing(sqlite3.connect(world.state / "index.sqlite")) as db:
        return db.execute("SELECT command FROM ancestry WHERE parent != ''").fetchall()


def ancestries(world):
    with closing(sqlite3.connect(world.state / "index.sqlite")) as db:
        return db.execute("SELECT 1 FROM ancestry JOIN runs ON id = child WHERE mode = 'headless'").fetchall()


def test_a_silent_scripts_child_is_confirmed_while_it_runs_and_stays_so(world, spawn):
    client = world.start()
    parent, _, child_pid = cast(world, spawn)
    child, began = live(world, child_pid, "Tidy the changelog."), time.monotonic()
    (edge,) = wait_for(lambda: list(client.edges()), "the edge, with no sync")
    print(f"The edge showed after {time.monotonic() - began:.2f} s.")

    assert edges(client) == {child.id: (parent.id, edge)}
    assert edge.confidence == pb.CONFIDENCE_CONFIRMED
    assert "descended from the process of the parent's session" in client.explain(child.id).summary
    assert [found.command for found in client.invocations()] == ["./nightly.sh"]

    os.kill(child_pid, signal.SIGKILL)
    world.ctl("rebuild")
    world.stop()
    assert edges(world.start()) == {child.id: (parent.id, edge)}


def test_a_stranger_does_not_take_a_foreground_launch(world, spawn):
    client = world.start()
    _, stranger, _ = cast(world, spawn, 'claude -p "$TASK"')
    client.sync()
    wait_for(lambda: not edges(client), "the stranger to be ruled out")
    assert "did not descend" in client.explain(stranger.id).rivals[0].reason


@pytest.mark.parametrize(("wrapper", "linked"), [("queue-add --", True), ("nix develop -c", False)])
def test_an_unknown_wrapper_may_have_a_server_start_the_child(world, spawn, wrapper, linked):
    client = world.start()
    _, served, _ = cast(world, spawn, f"""{wrapper} claude -p "A person's question.\"""")
    client.sync()
    wait_for(lambda: ancestries(world), "the lookup")
    client.sync()
    assert (served.id in edges(client)) is linked


@pytest.mark.parametrize("forgotten", ["child", "parent"])
def test_forgetting_either_run_removes_the_fact(world, spawn, forgotten):
    client = world.start()
    parent, _, child_pid = cast(world, spawn)
    child = live(world, child_pid, "Tidy the changelog.")
    wait_for(lambda: edges(client))
    assert facts(world) == [("./nightly.sh",)]
    client.forget(pb.ForgetRequest(run=(child if forgotten == "child" else parent).id))
    assert (facts(world), edges(client), list(client.invocations())) == ([], {}, [])


def test_no_ancestors_are_looked_up_when_processes_are_not_checked(world, spawn):
    world.config.write_text("[state]\ncheck_processes = false\n")
    client = world.start()
    live(world, cast(world, spawn)[2], "Tidy the changelog.")
    client.sync()  # A lookup would come in the step after this one.
    assert (edges(client), facts(world)) == ({}, [])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_lock_holder_confirms_unless_it_serves_several_sessions(world, spawn, threads):
    client = world.start()
    parent, *_ = served = [Rollout(datetime.now(UTC) - timedelta(seconds=3)) for _ in range(threads)]
    locks = [str(world.write(f".codex/thread-writer-locks/{thread.id}.lock", b"")) for thread in served]
    _, child_pid = spawn(shlex.join([sys.executable, "-c", SERVER, SCRIPT, *locks]))
    for thread in served:
        thread.prompt("Work on.").save(world)
    parent.shell("./nightly.sh").save(world)
    client.sync()
    child = live(world, child_pid, "Tidy the changelog.")
    linked, edge = wait_for(lambda: edges(client))[child.id]
    assert (linked, edge.confidence) == (parent.id, pb.CONFIDENCE_CONFIRMED if threads == 1 else pb.CONFIDENCE_INFERRED)
