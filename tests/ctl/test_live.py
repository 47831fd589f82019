import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.ctl.programs import Program
from tests.support.claude import ClaudeSession
from tests.support.world import wait_for


@pytest.fixture
def session(world):
    """A session at work, under a daemon with a real clock."""
    working = ClaudeSession(world.home, "live", start=datetime.now(UTC) - timedelta(seconds=20)).prompt("Fix the cart")
    working.status("busy")
    world.start()
    return working


def finish(session):
    session.answer("Done.").status("idle")


def await_state(watch, state):
    def latest():
        views = [json.loads(line) for line in watch.output.split("\n")[:-1] if line.startswith("{")]
        return [request["state"] for view in views[-1:] for request in view["requests"]]

    wait_for(lambda: latest() == [state], state)


def test_watch_follows_the_log_across_a_daemon_restart(world, session):
    with Program(world, "--no-start", "watch", "--json") as watch:
        await_state(watch, "running")
        session.bash("make").status("waiting", "permission prompt")
        await_state(watch, "waiting_approval")
        world.stop()
        watch.expect("Waiting for it to come back")
        world.start()
        session.result("ok").status("busy")
        await_state(watch, "running")
        finish(session)
        await_state(watch, "completed")


def test_an_appended_line_reaches_a_piped_watch_as_plain_text(world, session):
    with Program(world, "--no-start", "watch") as watch:
        watch.expect("Fix the cart")
        session.answer("Done.").prompt("Now the checkout")
        watch.expect("Now the checkout")
        assert "\x1b" not in watch.output


def test_watch_fills_a_terminal_and_gives_it_back(world, session):
    with Program(world, "--no-start", "watch", columns=100) as watch:
        watch.expect("running: 1")
        session.bash("echo [red]hi\x1b]0;x\x07").status("waiting", "permission prompt")
        watch.expect("Bash: echo [red]hi")
        world.kill()
        watch.expect("The daemon is down")
        watch.type("q")
        assert watch.exit_code() == 0
        assert watch.output.index("\x1b[?1049h") < watch.output.rindex("\x1b[?1049l")
        assert "\x07" not in watch.output


@pytest.mark.parametrize(
    ("args", "outcome", "code"),
    [
        ("delegating", "completed", 0),
        ("explorer --timeout 0", "completed", 0),
        ("failing", "failed", 3),
        ("asking --until attention", "attention", 4),
        ("stopped", "interrupted", 5),
        ("stale", "idle", 6),
        ("asking --timeout 0.2", "timeout", 124),
    ],
)
def test_wait_tells_outcomes_apart(office, args, outcome, code):
    done = office.ctl("wait", *args.split(), "--json", check=False)
    assert (json.loads(done.stdout)["outcome"], done.returncode) == (outcome, code)


def test_wait_outlasts_an_approval_and_a_restart(world, session):
    session.bash("make").status("waiting", "permission prompt")
    with Program(world, "--no-start", "wait", "live") as wait:
        assert world.ctl("wait", "live", "--timeout", "2", check=False).returncode == 124
        world.stop()
        wait.expect("Waiting for it to come back")
        finish(session.result("ok"))
        world.start(sync=False)
        assert wait.exit_code() == 0
        assert "completed  Fix the cart" in wait.output


def test_wait_gives_a_session_time_to_appear(world):
    world.start()
    assert world.ctl("wait", "late", "--timeout", "0.1", check=False).returncode == 1
    sweeps = world.client.status().work.sweeps
    with Program(world, "--no-start", "wait", "late") as wait:
        wait_for(lambda: world.client.status().work.sweeps > sweeps + 1, "it to look twice")
        ClaudeSession(world.home, "late", headless=True).prompt("Lint").answer("Clean.")
        assert wait.exit_code() == 0


def test_a_failed_child_is_mentioned_found_and_on_request_a_failure(world):
    parent = ClaudeSession(world.home, "parent").prompt("Survey").call("Agent", prompt="List")
    parent.subagent("child").user("List").fail("API Error: 529")
    parent.wait(5).result("No luck.", agentId="child").answer("I did it myself.")
    world.start(parent.now)
    assert "A child failed" in world.ctl("wait", "parent").stdout
    done = world.ctl("wait", "parent", "--fail-on-child", "--json", check=False)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["outcome"]) == (7, "child_failed")
    assert [child["session_id"] for child in answer["failed_children"]] == ["child"]
    assert "! A child failed: API Error: 529" in world.ctl("--state", "failed").stdout


def test_max_cost_returns_while_the_agent_is_still_at_work(world, session, office):
    with Program(world, "--no-start", "wait", "live", "--max-cost", "1") as wait:
        session.say("Thinking big.", usage={"output_tokens": 100_000})
        assert wait.exit_code() == 8 and "It has cost $1.50" in wait.output
    assert office.ctl("wait", "delegating", "--max-cost", "1").returncode == 0
    assert "no price for house-model" in office.ctl("wait", "unpriced", "--max-cost", "1").stderr
