"""Locks, approval policy, allow rules and the log of approvals."""

import fcntl
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from agentbar.daemon.agents.codex.presence import LockPresence
from agentbar.daemon.agents.codex.rules import allowed, parse_rules
from agentbar.daemon.model import Gate
from agentbar.daemon.sources.processes import Processes
from tests.state.as_macos import pretend
from tests.support.codex import OldRollout, Reading, Rollout
from tests.support.world import wait_for

sees_locks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its locks")

RULES = b"""
# Written by hand, and by "don't ask again".
prefix_rule(pattern=["git", ["push", "fetch"]], decision="allow")
prefix_rule(pattern=["git", "push", "--force"], decision="prompt")
prefix_rule(["make"])
prefix_rule(pattern=["/bin/bash", "-lc", "make > log"], decision="allow")
prefix_rule(pattern=computed(), decision="allow")
"""


def patch(path):
    return lambda r: r.custom("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n*** End Patch")


def escalated(rollout):
    return rollout.shell("make", escalated=True)


def scripted(rollout):
    return rollout.custom("exec", 'await tools.exec_command({cmd: "make", sandbox_permissions: "require_escalated"})')


def lock_file(home, rollout, seconds_later=-1):
    path = home / f".codex/thread-writer-locks/{rollout.id}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("w")
    os.utime(path, (rollout.clock.timestamp() + seconds_later,) * 2)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def log_answer(home, rollout, call_id, operation="ExecApproval"):
    (home / ".codex").mkdir(exist_ok=True)
    body = f'Submission op={operation} {{ id: "{call_id}", turn_id: None, decision: approved }}'
    with closing(sqlite3.connect(home / ".codex/logs_2.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS logs (ts, ts_nanos, thread_id, feedback_log_body)")
        row = (int(rollout.clock.timestamp()), rollout.clock.microsecond * 1000, rollout.id, body)
        database.execute("INSERT INTO logs VALUES (?, ?, ?, ?)", row)


def presence(home, rollout, processes=None):
    run = Reading(rollout).runs[-1]
    return LockPresence(home / ".codex", processes or Processes()).presence(run.session, run.tail)


@pytest.mark.parametrize(
    ("call", "context", "gate"),
    [
        (escalated, {}, Gate.LIKELY),
        (escalated, {"approval_policy": "never"}, Gate.CLEAR),
        (escalated, {"approval_policy": {"granular": {"rules": True}}}, Gate.LIKELY),
        (escalated, {"approvals_reviewer": "auto_review"}, Gate.UNKNOWN),
        (scripted, {}, Gate.LIKELY),
        (lambda r: scripted(r).executed("make"), {}, Gate.CLEAR),
        (lambda r: r.call("shell", command=["make"], with_escalated_permissions=True), {}, Gate.LIKELY),
        (lambda r: r.shell("make"), {}, Gate.CLEAR),
        (lambda r: r.shell("make"), {"approval_policy": "untrusted"}, Gate.LIKELY),
        (lambda r: r.shell("make"), {"approval_policy": "on-failure"}, Gate.UNKNOWN),
        (patch("a.py"), {}, Gate.UNKNOWN),
        (patch("../a.py"), {}, Gate.LIKELY),
        (patch(".git/config"), {}, Gate.LIKELY),
        (patch("a.py"), {"sandbox_policy": {"type": "read-only"}}, Gate.LIKELY),
        (patch("../a.py"), {"approval_policy": "never"}, Gate.CLEAR),
        (lambda r: r.call("mcp__mail__send"), {}, Gate.UNKNOWN),
        (lambda r: r.call("wait_agent"), {}, Gate.CLEAR),
    ],
)
def test_which_calls_may_wait(call, context, gate):
    [opened] = Reading(call(Rollout().prompt("Go", **context))).tail.open_calls.values()
    assert opened.gate is gate


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git push origin 'a; b'", True),
        ("git fetch && make -j2 |\nmake", True),
        ("make > log", True),
        ("make 'cut short", True),
        ("git push --force", False),
        ("git status", False),
        ("make; rm x", False),
        ("make\nrm x", False),
        ("make $(rm x)", False),
        ("make & rm x", False),
        ("", False),
    ],
)
def test_allow_rules(command, expected):
    assert allowed(command, parse_rules(RULES)) is expected


def test_rules_that_do_not_parse_allow_nothing():
    assert parse_rules(b"prefix_rule(") == parse_rules(b"\xff\0") == []


def test_a_rule_or_an_answer_clears_only_its_own_call(tmp_path):
    rollout = Rollout().prompt("Go")
    ruled, answered, _ = (rollout.shell(command, escalated=True).call_id for command in ("make", "npm i", "npm ci"))
    log_answer(tmp_path, rollout, answered)
    (tmp_path / ".codex/rules").mkdir()
    (tmp_path / ".codex/rules/default.rules").write_bytes(RULES)
    assert presence(tmp_path, rollout).cleared == {ruled, answered}


def test_a_script_is_cleared_by_an_answer_that_follows_it(tmp_path):
    rollout = Rollout().prompt("Go")
    log_answer(tmp_path, rollout, "exec-1")
    assert presence(tmp_path, scripted(rollout.wait(0.1))).cleared == set()
    log_answer(tmp_path, rollout, "exec-2")
    assert presence(tmp_path, rollout).cleared == {rollout.call_id}


def test_a_damaged_log_database_clears_nothing(tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/logs_2.sqlite").write_text("not a database" * 100)
    assert presence(tmp_path, escalated(Rollout().prompt("Go"))).cleared == set()


@pytest.mark.parametrize("system", ["this one", "macOS"])
def test_a_thread_lives_while_the_lock_that_it_began_with_is_held(tmp_path, monkeypatch, system):
    if system == "macOS":
        pretend(monkeypatch.setattr, tmp_path / "mac.json")
    rollout = Rollout().prompt("Go")
    assert presence(tmp_path, rollout).alive is None
    with lock_file(tmp_path, rollout):
        assert presence(tmp_path, rollout).alive is True
        assert LockPresence(tmp_path / ".codex", Processes()).sessions() == [rollout.id]
    assert presence(tmp_path, rollout).alive is False
    with lock_file(tmp_path, rollout, seconds_later=60):
        assert presence(tmp_path, rollout).alive is False
    assert presence(tmp_path, Rollout().prompt("Its lock is gone")).alive is False
    assert presence(tmp_path, OldRollout().prompt("It never had one")).alive is None


@sees_locks
def test_a_threads_process_is_the_holder_of_its_lock(tmp_path):
    rollout = Rollout().prompt("Go")
    with lock_file(tmp_path, rollout):
        assert LockPresence(tmp_path / ".codex", Processes()).pids(rollout.id) == [os.getpid()]
    assert not LockPresence(tmp_path / ".codex", Processes()).pids(rollout.id)


@sees_locks
def test_the_daemon_follows_a_wait_its_answer_a_question_and_a_crash(world):
    def reaches(*wanted):
        def state():
            [run] = world.json("runs", "--all")
            return run["state"], run["estimated"]

        wait_for(lambda: state() == wanted, wanted)

    rollout = Rollout("2026-06-01T10:00:00Z").prompt("Go")
    with lock_file(world.home, rollout):
        escalated(rollout).save(world)
        client = world.start(now="2026-06-01T12:00:00Z")
        reaches("waiting_approval", True)
        assert client.run(rollout.id).wait.summary == "make"
        log_answer(world.home, rollout, rollout.call_id)
        reaches("running", False)
        rollout.result().ask("Which one?").save(world)
        reaches("waiting_input", False)
    reaches("interrupted", False)
