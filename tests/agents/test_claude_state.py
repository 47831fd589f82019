"""What Claude Code is doing, from its status file where there is one and from the tail where not."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.claude import ClaudeSession
from tests.support.sessions import end, stand_ins, states


@pytest.fixture
def spawn():
    with stand_ins() as start:
        yield start


@pytest.fixture
def begin(world):
    return lambda name, **options: ClaudeSession(world.home, name, start=datetime.now(UTC), **options).prompt("Go")


def look(world, session):
    world.start(now=session.wait(20).now)
    return states(world)


def test_the_status_file_settles_it(world, begin, spawn):
    begin("busy").bash("make").status("busy", pid=spawn().pid)
    begin("approval").bash("make").status("waiting", "permission prompt", pid=spawn().pid)
    begin("unwritten").status("waiting", "permission prompt", pid=spawn().pid)
    begin("input").call("AskUserQuestion").status("waiting", "input needed", pid=spawn().pid)
    begin("picker").answer("Done.").status("waiting", "dialog open", pid=spawn().pid)
    begin("escaped").status("idle", pid=spawn().pid)
    begin("failed").fail().record("system", subtype="turn_duration").status("idle", pid=spawn().pid)
    parent = begin("parent").call("Agent", prompt="Build")
    parent.subagent("child").user("Build").bash("make")
    parent.result("Launched.", agentId="child", status="async_launched").answer("On it.")
    parent.status("waiting", "permission prompt", pid=spawn().pid)

    assert look(world, parent) == {
        "busy": "running",
        "approval": "waiting_approval",
        "unwritten": "waiting_approval",
        "input": "waiting_input",
        "picker": "completed",
        "escaped": "interrupted",
        "failed": "failed",
        "parent": "waiting_approval",
        "child": "waiting_approval",
    }


def test_an_open_turn_is_interrupted_only_if_its_process_is_known_to_be_gone(world, begin, spawn):
    begin("closed").bash("make")
    begin("old", version="2.1.37").bash("make")
    killed, crashed, contained = spawn(), spawn(), spawn()
    begin("killed").bash("make").status("busy", pid=killed.pid)
    begin("contained").bash("make").status("busy", pid=contained.pid, pidDomain="linux:abc:pid:[1]")
    begin("reused").bash("make").status("busy", pid=spawn().pid, procStart="1", startedAt=1)
    resumed = begin("resumed").bash("make")
    resumed.status("waiting", "permission prompt", pid=crashed.pid)
    resumed.prompt("Again").status("busy", pid=spawn().pid)
    for process in (killed, crashed, contained):
        end(process)

    assert look(world, resumed) == {
        "closed": "interrupted",
        "old": "running?",
        "killed": "interrupted",
        "contained": "running?",
        "reused": "interrupted",
        "resumed": "running",
    }


def test_a_status_file_caught_mid_rewrite_does_not_mean_gone(world, begin, spawn):
    begin("cut").bash("make").status("busy", pid=spawn().pid).write_text('{"pid":')
    session = begin("overwritten").bash("make")
    file = session.status("waiting", "permission prompt", pid=spawn().pid)
    longer = file.read_text()
    shorter = json.dumps({key: value for key, value in json.loads(longer).items() if key != "waitingFor"})
    file.write_text(shorter.replace("waiting", "busy") + longer[len(shorter) :])

    assert look(world, session) == {"cut": "running?", "overwritten": "running"}


def test_with_the_process_check_off_the_tail_is_an_estimate(world, begin, spawn):
    world.config.write_text("[state]\ncheck_processes = false\n")
    begin("closed").bash("make")
    session = begin("waiting").bash("make")
    session.status("waiting", "permission prompt", pid=spawn().pid)

    assert look(world, session) == {"closed": "running?", "waiting": "running?"}


def test_older_versions_are_judged_by_the_tail(world, begin):
    def old(name):
        return begin(name, version="2.1.37")

    old("unmarked").say("Done.", stop=None)
    old("thinking").reply({"type": "thinking", "thinking": ""}, stop="end_turn")
    old("retrying").record("system", subtype="api_error", retryAttempt=1)
    old("hooked").say("Done.", stop="end_turn").user("Stop hook feedback: no").record(
        "system", subtype="stop_hook_summary", hookErrors=["no"]
    )
    old("edit").call("Edit", file_path="a.py")
    old("allowed").raw({"type": "permission-mode", "permissionMode": "bypassPermissions"}).call(
        "Edit", file_path="a.py"
    )
    old("started").started("call").reply({"type": "tool_use", "id": "call", "name": "Write", "input": {}})
    old("plan").call("ExitPlanMode", plan="Do it")
    old("question").call("AskUserQuestion", questions=[{"question": "Which?"}])
    refused = old("refused").bash("make").result("The user doesn't want to proceed", error=True).interrupt()

    found = look(world, refused)
    assert (found["unmarked"], found["edit"]) == ("completed?", "waiting_approval?")
    assert {name: state.rstrip("?") for name, state in found.items()} == {
        "unmarked": "completed",
        "thinking": "running",
        "retrying": "running",
        "hooked": "running",
        "edit": "waiting_approval",
        "allowed": "running",
        "started": "running",
        "plan": "waiting_approval",
        "question": "waiting_input",
        "refused": "interrupted",
    }
