"""What is true of a command in every agent that can leave one running."""

from contextlib import closing

import pytest

from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.copilot import CopilotSession
from tests.support.local import LocalIndex
from tests.support.opencode import DATABASE, Version1, Version2, open_database
from tests.support.pi import PiSession
from tests.support.qwen import QwenSession

PULL = "https://github.com/acme/shop/pull/2"


# Each starts work in the background and ends its turn, then takes a later prompt or not, then learns of the end.


def claude(world, later, code):
    session = ClaudeSession(world.home).prompt("Build").bash("make").result("Started.", backgroundTaskId="b1")
    call = session.answer("It runs.").last_call
    yield later and session.prompt("Meanwhile").answer("Yes.")
    yield session.notify("b1", call, "failed" if code else "completed")


def claude_fetching(world, later, code):
    session = ClaudeSession(world.home).prompt("Build").bash("make").result("Started.", backgroundTaskId="b1")
    yield later and session.answer("It runs.").prompt("Meanwhile")
    yield session.call("BashOutput", bash_id="b1").result(f"<status>completed</status><exit_code>{code}</exit_code>")


def qwen(world, later, code):
    session = QwenSession(world.home).prompt("Build").shell("make", is_background=True).result("id: b1")
    session.answer("It runs.")
    yield later and session.prompt("Meanwhile").answer("Yes.")
    news = f"<task-notification><task-id>b1</task-id><status>{'failed' if code else 'completed'}</status>"
    yield session.prompt(news, subtype="notification")


def codex(world, later, code):
    rollout = Rollout().prompt("Build").shell("make")
    call = rollout.output("Process running with session ID 7\nOutput:\n").answer("It runs.").call_id
    yield (rollout.prompt("Meanwhile") if later else rollout).save(world)
    yield rollout.executed("make", "Built.", code, id=call, process_id="7").save(world)


def copilot(world, later, code):
    session = CopilotSession(world.home).prompt("Build").bash("make")
    session.result("<command started in background with shellId: 4>").answer("It runs.")
    yield later and session.prompt("Meanwhile").answer("Yes.")
    yield session.event("system.notification", content="It ended.", kind={"shellId": "4", "exitCode": code})


def copilot_subagent(world, later, code):
    session = CopilotSession(world.home).prompt("Build").call("task", {"prompt": "Make"}, "spawn")
    session.by("a").event("subagent.started", toolCallId="spawn").prompt("Make")
    session.by(None).result("Agent started in background with agent_id: a.").answer("It runs.")
    yield later and session.prompt("Meanwhile").answer("Yes.")
    yield session.by("a").event("subagent.failed" if code else "subagent.completed", toolCallId="spawn")


def opencode(world, later, code):
    with closing(open_database(world.home / DATABASE)) as database:
        session = Version2(database, "ses_a").prompt("Build").run("make")
        session.result("Started.", shellID="sh_1", status="running").answer("It runs.")
        yield later and session.prompt("Meanwhile").answer("Yes.")
        yield session.begin("synthetic", text='<shell id="sh_1" state="completed">', metadata={"exit": code})


def opencode_subagent(world, later, code):
    with closing(open_database(world.home / DATABASE)) as database:
        session = Version1(database, "ses_a").prompt("Build").call("task", prompt="Make")
        session.result("Started.", sessionId="ses_b", background=True).answer("It runs.")
        yield later and session.prompt("Meanwhile").answer("Yes.")
        yield session.notice(f'<task id="ses_b" state="{"error" if code else "completed"}">').request()


def first_step_failed(answers):
    events = next(
        events for run, events in zip(answers["runs"], answers["events"], strict=True) if run.prompt == "Build"
    )
    assert [event.index for event in events] == list(range(len(events)))
    call_id = next(event.call_id for event in events if event.call_id)
    return [event.failed for event in events if event.call_id == call_id][-1]


@pytest.mark.parametrize(("later", "code"), [(False, 2), (True, 2), (True, 0)])
@pytest.mark.parametrize(
    "agent", [claude, claude_fetching, qwen, codex, copilot, copilot_subagent, opencode, opencode_subagent]
)
def test_background_work_that_fails_fails_its_step_even_after_a_later_prompt(world, agent, later, code):
    with closing(LocalIndex(world.home, world.folder / "live")) as live:
        for _ in agent(world, later, code):
            live.indexer.sync()
        answers = live.answers()
    with closing(LocalIndex(world.home, world.folder / "fresh")) as fresh:
        assert answers == fresh.answers()
    assert first_step_failed(answers) == bool(code)


@pytest.mark.parametrize(
    ("version", "output", "metadata", "failed"),
    [
        (Version1, "\n<bash_metadata>\nbash tool terminated command after exceeding timeout 9 ms", {}, True),
        (Version1, "\n<shell_metadata>\nUser aborted the command\n</shell_metadata>", {}, True),
        (Version1, "<shell_metadata>\nUser aborted the command", {"exit": 0}, False),
        (Version2, "", {"timeout": True}, True),
        (Version2, "", {"signal": "SIGKILL"}, True),
    ],
)
def test_an_opencode_command_that_is_cut_short_has_failed(world, version, output, metadata, failed):
    with closing(open_database(world.home / DATABASE)) as database:
        version(database, "ses_a").prompt("Build").run("make").result(output, **metadata)
    with closing(LocalIndex(world.home, world.state)) as index:
        assert first_step_failed(index.answers()) == failed


def test_any_agents_command_can_open_a_pull_request(world):
    CopilotSession(world.home).prompt("Ship").bash("gh pr create").result(PULL).bash("gh pr list").result(f"{PULL}1")
    PiSession(world.home).prompt("Ship").call("bash", command="git push && gh pr create").result(PULL)
    with closing(open_database(world.home / DATABASE)) as database:
        Version1(database, "ses_a").prompt("Ship").run("gh pr create").result(PULL)

    assert [list(session.pull_requests) for session in world.start().sessions()] == [[PULL]] * 3
