"""Claude Code's edits, failures and hooks, and what its lines say of the session."""

import pytest

from agentbar.daemon.model import Gate
from tests.support.claude import ClaudeSession
from tests.support.recorded import Recorded
from tests.support.sessions import prompts, runs_by_session, states, story


@pytest.fixture
def session(tmp_path):
    return ClaudeSession(tmp_path).prompt("Go")


def read(session):
    return Recorded("claude", session.path)


def test_an_edit_is_its_change(session):
    hunk = {"oldStart": 7, "oldLines": 2, "newStart": 7, "newLines": 2, "lines": [" x = 1", "-y = 2", "+y = 3"]}
    session.call("Edit", file_path="a.py", old_string="2", new_string="3")
    session.result("Updated.", filePath="/work/shop/a.py", structuredPatch=[hunk])
    session.call("Write", file_path="/work/shop/b.py", content="one\ntwo\n")
    session.result("Created.", type="create", filePath="/work/shop/b.py", structuredPatch=[])
    steps = [{"old_string": "a", "new_string": "b"}, "odd", {"old_string": "c\nd", "new_string": ""}]
    session.call("MultiEdit", file_path="c.py", edits=steps)
    session.call("NotebookEdit", notebook_path="d.ipynb", new_source="print(1)")

    recorded = read(session)
    assert recorded.events[1].text == "/work/shop/a.py\n@@\n-2\n+3"
    assert recorded.edits == [
        ("/work/shop/a.py", "edit", "@@ -7,2 +7,2 @@\n x = 1\n-y = 2\n+y = 3\n"),
        ("/work/shop/b.py", "write", "@@ -0,0 +1,2 @@\n+one\n+two\n"),
        ("/work/shop/c.py", "edit", "@@\n-a\n+b\n@@\n-c\n-d\n"),
        ("/work/shop/d.ipynb", "edit", "@@\n+print(1)\n"),
    ]


def test_an_edit_that_waits_its_turn_is_no_sign_of_a_prompt(session):
    assert read(session.call("Write", file_path="a.py")).gates == [Gate.LIKELY]

    session.result().bash("make test").started().call("Write", file_path="b.py")
    assert read(session).gates == [Gate.CLEAR, Gate.UNKNOWN]


@pytest.mark.parametrize(("status", "marks"), [("completed", [False]), ("failed", [False, True]), ("killed", [False])])
def test_a_background_task_that_fails_fails_its_step(session, status, marks):
    session.bash("make", run_in_background=True).result("Started.", backgroundTaskId="b1").notify("b1", status=status)

    recorded = read(session)
    assert (recorded.failed, recorded.tail.background) == (marks, [])


def test_so_does_one_whose_failure_is_fetched(session):
    call = session.bash("make").result("Started.", backgroundTaskId="b1").last_call
    session.call("TaskOutput", task_id="b1").result("<status>failed</status>\n<exit_code>2</exit_code>")

    assert [event.call_id for event in read(session).events if event.failed] == [call]


def test_a_hooks_words_are_no_prompt(world):
    def begin(name):
        return ClaudeSession(world.home, name, version="2.1.29").user("Go")

    begin("stopped").user("Operation stopped by hook: the branch is locked.")
    begin("halted").bash("ls").result().record(
        "attachment", attachment={"type": "hook_stopped_continuation", "hookEvent": "PostToolUse", "message": "Enough."}
    )
    begin("blocked").answer("Done.").record("system", content="UserPromptSubmit operation blocked by hook:\nNo.")
    for event in ("Stop", "SubagentStop", "TeammateIdle"):
        begin(event).answer("Done?").user(f"{event} hook feedback:\nRun the tests.").answer("Done.")
    begin("asked").answer("Done.").prompt("Operation stopped by hook: why?").answer("A lock.")
    world.start()

    found = prompts(world)
    assert found.pop("asked") == ["Go", "Operation stopped by hook: why?"]
    assert list(found.values()) == [["Go"]] * 6
    assert {name for name, state in states(world).items() if state != "completed"} == {"stopped", "halted"}
    assert story(world, "stopped")[-1] == ("ending", "Operation stopped by hook: the branch is locked.")


def test_branch_repository_and_pull_requests(world):
    session = ClaudeSession(world.home, "main", cwd="/work/shop/.claude/worktrees/fix")
    session.raw(
        {"type": "worktree-state", "worktreeSession": {"originalCwd": "/work/shop/src", "worktreePath": session.cwd}}
    )
    session.prompt("Fix", gitBranch="fix").answer("Done.").prompt("Bisect", gitBranch="HEAD").answer("Found.")
    session.prompt("Ship", gitBranch="main").bash("gh pr view 1").result("https://github.com/acme/shop/pull/1")
    session.bash("git push && gh pr create --fill").result("https://github.com/acme/shop/pull/2\n")
    session.raw(*({"type": "pr-link", "prUrl": f"https://github.com/acme/shop/pull/{n}"} for n in (2, 3)))
    session.raw({"type": "worktree-state", "worktreeSession": None}, {"type": "agent-name", "agentName": "Fixer"})
    world.start()

    assert [run.branch for run in runs_by_session(world)["main"]] == ["fix", "", "main"]
    facts = read(session).session
    assert (facts.repository, facts.title) == ("/work/shop", "Fixer")
    assert facts.pull_requests == ["https://github.com/acme/shop/pull/2", "https://github.com/acme/shop/pull/3"]


def test_xcode_and_cowork_have_folders_of_their_own(world):
    task = "local-agent-mode-sessions/account/organisation/local_1/.claude"
    roots = {
        "xcode": "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
        "mac": f"Library/Application Support/Claude/{task}",
        "dispatch": f"Library/Application Support/Claude/{task.replace('local_1', 'agent/local_ditto_1')}",
        "linux": f".config/Claude/{task}",
    }
    for name, root in roots.items():
        session = ClaudeSession(world.home, name, root=root).prompt("Sort").call("Agent", prompt="Look")
    session.subagent("a1").user("Look")
    world.start()

    assert prompts(world) == {name: ["Sort"] for name in roots} | {"a1": ["Look"]}


def test_a_hook_that_launches_an_agent_does_so_once_from_when_it_began(world):
    command = "codex exec 'Review it'"
    session = ClaudeSession(world.home, "main").prompt("Go").say("Done.", stop="end_turn")
    began = session.wait(1).now_ms
    hook = {"command": command, "durationMs": 7000}
    session.wait(6).record("attachment", attachment=hook | {"type": "hook_success", "hookEvent": "Stop"})
    session.wait(-1).record(
        "system", subtype="stop_hook_summary", hookInfos=[hook, {"command": "true", "durationMs": 4}]
    )
    old = ClaudeSession(world.home, "old", version="2.1.37").user("Go").say("Done.", stop=None)
    old.wait(30).record("system", subtype="stop_hook_summary", hookInfos=[{"command": "gemini -p 'Check it'"}])
    client = world.start()

    found = sorted((call.target, call.time.ToMilliseconds()) for call in client.invocations())
    assert found == [("codex", began), ("gemini", old.now_ms - 31_000)]
    assert states(world) == {"main": "completed", "old": "completed"}
