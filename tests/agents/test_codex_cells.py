"""When a script of several commands reaches an approval."""

import json

import pytest

from agentbar.daemon.model import Gate
from tests.agents.test_codex_state import RULES, lock_file, log_answer, presence
from tests.support.codex import Reading, Rollout

OUTSIDE = "*** Begin Patch\n*** Add File: /etc/a\n+a\n*** End Patch"


def run(command, seconds=10):
    """A command in capitals is escalated."""
    permissions = {"sandbox_permissions": "require_escalated"} if command[0].isupper() else {}
    return f"tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': seconds * 1000, **permissions})})"


def script(*calls, **context):
    return Rollout().prompt("Go", **context).custom("exec", "".join(f"text(await {call});\n" for call in calls))


def asks(rollout, call=None):
    """What will be asked, and in how many seconds; or else the gate."""
    [call] = [call] if call else Reading(rollout).tail.open_calls.values()
    return (call.summary, round(call.at / 1000 - rollout.clock.timestamp())) if call.gate is Gate.LIKELY else call.gate


def answered(home, rollout):
    found = presence(home, rollout)
    return Gate.CLEAR if found.cleared else asks(rollout, *found.revised)


def test_an_approval_is_due_when_the_commands_before_it_end_or_yield():
    rollout = script(run("a", 30), run("b"), run("Push"), run("c"))
    assert asks(rollout) == ("Push", 40)
    assert asks(rollout.wait(5).executed("a")) == ("Push", 10)
    assert asks(rollout.wait(2).executed("b")) == ("Push", 0)
    assert asks(rollout.executed("Push")) is Gate.CLEAR


def test_a_command_that_ends_after_it_yielded_moves_nothing():
    rollout = script(run("a"), run("Push"))
    started = rollout.clock
    assert asks(rollout.wait(25).executed("a", started=started, duration={"secs": 25})) == ("Push", -15)


def test_each_escalated_command_needs_its_own_answer(tmp_path):
    rollout = script(run("Fetch"), run("Push"))
    assert answered(tmp_path, rollout) == ("Fetch", 0)
    log_answer(tmp_path, rollout.wait(60), "exec-1")
    assert answered(tmp_path, rollout) == ("Push", 10)
    assert answered(tmp_path, rollout.wait(1).executed("Fetch")) == ("Push", 0)
    log_answer(tmp_path, rollout.wait(1), "exec-2")
    assert answered(tmp_path, rollout) is Gate.CLEAR


def test_commands_that_run_together_ask_together(tmp_path):
    rollout = script(f"Promise.all([{run('a')}, {run('Fetch')}, {run('Push')}])")
    assert asks(rollout) == ("Fetch", 0)
    log_answer(tmp_path, rollout, "exec-1")
    assert answered(tmp_path, rollout.executed("Fetch")) == ("Push", 0)
    log_answer(tmp_path, rollout, "exec-2")
    assert answered(tmp_path, rollout) is Gate.CLEAR


def test_a_rule_allows_only_its_own_command(tmp_path):
    (tmp_path / ".codex/rules").mkdir(parents=True)
    (tmp_path / ".codex/rules/default.rules").write_bytes(RULES)
    assert answered(tmp_path, script(run("make"), run("deploy"), approval_policy="untrusted")) == ("deploy", 10)


def test_a_wait_on_the_script_stands_for_its_approval(tmp_path):
    rollout = script(run("a", 60), run("Push")).wait(30).script_output(status="running with cell ID 3")
    assert asks(rollout.call("wait", cell_id="3")) == ("Push", 30)
    assert asks(rollout.wait(5).executed("a")) == ("Push", 0)
    log_answer(tmp_path, rollout, "exec-1")
    assert answered(tmp_path, rollout) is Gate.CLEAR


def test_a_patch_outside_the_workspace_is_a_step_that_asks():
    rollout = script(run("a"), f"tools.apply_patch({json.dumps(OUTSIDE)})", run("b"))
    assert asks(rollout.executed("a")) == ("/etc/a", 0)
    assert asks(rollout.item("FileChange", id="exec-9", changes={"/etc/a": {"type": "add"}})) is Gate.CLEAR


def test_a_loop_of_unknown_length_is_never_sure_to_be_running():
    loop = 'for (const r of all) await tools.exec_command({cmd: `push ${r}`, sandbox_permissions: "require_escalated"})'
    assert asks(Rollout().prompt("Go").custom("exec", loop).executed("push origin")) is Gate.UNKNOWN


@pytest.mark.parametrize(("now", "state"), [("10:00:25", "running"), ("10:00:35", "waiting_approval")])
def test_the_daemon_raises_no_alarm_before_the_command_is_reached(world, now, state):
    source = f"await {run('a', 30)}; await {run('Push')}"
    rollout = Rollout("2026-06-01T10:00:00Z").prompt("Go")
    with lock_file(world.home, rollout):
        rollout.custom("exec", source).save(world)
        world.start(now=f"2026-06-01T{now}Z")
        assert [found["state"] for found in world.json("runs", "--all")] == [state]
